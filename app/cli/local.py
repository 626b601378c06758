"""`fairsp randomize`: add privacy noise to a table on the data owner's own machine.

It writes a copy of the table in which the sensitive attribute, such as sex, is *randomized*: each
person's value may be swapped for another at random. The service then never sees the true values. It
also prints the fields to upload that copy with. Epsilon is the privacy budget: a smaller one means
more noise.
"""

import json
import shlex
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from app.cli.options import without_none
from core.errors import InputError


def randomize(
    source: Annotated[Path, Argument(metavar="IN", help="The table with true values.")],
    destination: Annotated[
        Path, Argument(metavar="OUT", help="A new .csv, .gz, .parquet or .xlsx file.")
    ],
    sensitive: Annotated[list[str], Option(help="The attribute column. Repeatable.")],
    epsilon: Annotated[list[float], Option(help="The budget: one for all columns, or one each.")],
    mechanism: Annotated[
        str | None, Option(help="per_column, or joint: all columns as one, at epsilon in all.")
    ] = None,
    clean_column: Annotated[
        list[str] | None, Option(help="A yes/no column marking rows to leave true.")
    ] = None,
    person_column: Annotated[
        str | None, Option(help="Rows with one value are one person, who is randomized once.")
    ] = None,
    count_column: Annotated[
        str | None, Option(help="How many people a row stands for. Each is randomized.")
    ] = None,
    groups: Annotated[
        str | None, Option(help="JSON: each sensitive column's possible values.")
    ] = None,
    merge_groups: Annotated[str | None, Option(help="JSON: groups to pool.")] = None,
    bands: Annotated[str | None, Option(help="JSON: where to cut a numeric attribute.")] = None,
    unknown_values: Annotated[
        list[str] | None, Option(help="A value that means no answer. Repeatable.")
    ] = None,
    include: Annotated[
        list[str] | None, Option(help="A value or column to keep as it is. Repeatable.")
    ] = None,
    column_names: Annotated[
        str | None, Option(help="Comma-separated, if there is no header.")
    ] = None,
    shuffle: Annotated[bool, Option("--shuffle", help="Write the rows in a random order.")] = False,
) -> None:
    """Randomize the attribute before the file leaves this machine. No other cell changes."""
    from core.datasets.spec import DatasetSpec
    from core.ingest.randomize_file import randomize_file
    from core.store.settings import Settings

    if destination.exists():
        is_source = destination.samefile(source)
        raise InputError(
            f"{destination} is the input file, which is never overwritten. Choose another name."
            if is_source
            else f"{destination} exists. Each new draw for the same people spends epsilon again, "
            "so reuse that file, or delete it first."
        )
    # The later upload must repeat the list fields and the single fields. The reading fields apply
    # only to the source file.
    list_fields = without_none(sensitive=sensitive, epsilon=epsilon, clean_column=clean_column)
    list_fields |= without_none(unknown_values=unknown_values, include=include)
    single_fields = without_none(
        mechanism=mechanism, person_column=person_column, count_column=count_column
    )
    reading_fields = without_none(
        groups=groups, merge_groups=merge_groups, bands=bands, column_names=column_names
    )
    spec = DatasetSpec(mode="raw", **list_fields, **single_fields, **reading_fields)
    with source.open("rb") as file:
        result = randomize_file(
            file, spec, Settings().limits, destination.suffix.lower(), shuffle=shuffle
        )
    with destination.open("xb") as output:
        try:
            output.write(result.content)
            output.flush()
        except BaseException:
            destination.unlink()
            raise

    upload_fields = [("mode", "randomized")]
    upload_fields += [
        (name, str(value)) for name, values in list_fields.items() for value in values
    ]
    upload_fields += (single_fields | without_none(person_column=result.person_column)).items()
    upload_fields.append(("groups", json.dumps(result.groups, ensure_ascii=False)))
    print(f"Wrote {result.rows:,} rows to {destination}. Upload it with these fields:")
    for name, value in upload_fields:
        print(f"  -F {shlex.quote(f'{name}={value}')}")
    print(
        f"The other columns together remove {result.exposure.errors_removed:.0%} of the errors of "
        "guessing who is in a group.",
        file=sys.stderr,
    )
    for warning in result.warnings:
        print(f"Note: {warning}", file=sys.stderr)
