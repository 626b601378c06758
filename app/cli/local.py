"""`fairsp randomize`: add privacy noise to a table on the data owner's own machine.

It writes a copy of the table in which the sensitive attribute, such as sex, is *randomized*: each
person's value may be swapped for another at random. The service then never sees the true values. It
also prints the fields to upload that copy with. Epsilon is the privacy budget: a smaller one means
more noise.
"""

import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from app.cli.findings import entries_of, prints_questions, shell_word
from app.cli.options import TableFields, with_option_groups, without_none
from core.errors import InputError

_SOURCE_ONLY_FIELDS = ("groups", "merge_groups", "bands", "column_names", "outcome_count_column")
"""The fields that the randomized copy already reflects, so that its upload must not repeat them."""


@prints_questions
@with_option_groups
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
    *,
    table: TableFields,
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
    fields = table.stated() | without_none(
        sensitive=sensitive, epsilon=epsilon, mechanism=mechanism, clean_column=clean_column
    )
    spec = DatasetSpec(mode="raw", **fields)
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

    upload_fields = {"mode": "randomized"}
    upload_fields |= {name: fields[name] for name in fields if name not in _SOURCE_ONLY_FIELDS}
    upload_fields |= without_none(person_column=result.person_column)
    upload_fields["groups"] = json.dumps(result.groups, ensure_ascii=False)
    print(f"Wrote {result.rows:,} rows to {destination}. Upload it with these fields:")
    for name, value in upload_fields.items():
        for entry in entries_of(value):
            print(f"  -F {shell_word(f'{name}={entry}')}")
    print(
        f"The other columns together remove {result.exposure.errors_removed:.0%} of the errors of "
        "guessing who is in a group.",
        file=sys.stderr,
    )
    for warning in result.warnings:
        print(f"Note: {warning}", file=sys.stderr)
