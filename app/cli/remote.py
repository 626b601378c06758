"""`fairsp inspect`, `train`, `audit` and `predict`: the commands that call the HTTP API.

`with_option_groups` turns each dataclass parameter of a command into an option for each of its
fields. Slow imports wait until a command runs, so that `--help` is quick.
"""

import csv
import io
import json
import re
import sys
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer
from typer import Argument, Option

from app.cli.findings import findings_text, prints_questions
from app.cli.options import (
    AlternativeFields,
    ColumnFields,
    Connection,
    FeatureFields,
    Output,
    ReportFields,
    TargetFields,
    UploadFields,
    with_option_groups,
    without_none,
)
from core.errors import FairSPError

if TYPE_CHECKING:
    from fairsp import Client, Job

JobType = TypeVar("JobType", bound="Job")
EXIT_CODES = {"met": 0, "not_met": 3, "inconclusive": 4}
"""The exit code of `--check` for each verdict. Errors use 1, and mistakes of usage 2."""
File = Annotated[Path | None, Argument(help="The table to upload.", show_default=False)]
DatasetId = Annotated[str | None, Option(help="A stored dataset's id, in place of a file.")]


def connect(connection: Connection) -> "Client":
    """Return a client of the service that the options name."""
    from fairsp import Client

    return Client(connection.url, connection.key)


def _check_destination(path: Path | None, source: Path | None) -> None:
    """Refuse an output path whose folder does not exist, or that is the input file."""
    if path and not path.parent.is_dir():
        raise FairSPError(f"There is no folder {path.parent}.")
    if path and source and path.exists() and path.samefile(source):
        raise FairSPError(f"{path} is the input file. Choose another name for the output.")


def _run_job(
    client: "Client",
    start: Callable[..., JobType],
    request: dict[str, Any],
    file: Path | None,
    upload_fields: dict[str, Any],
    output: Output,
) -> tuple[JobType, int]:
    """Upload any file, run a job, and print and save its report. Return the job and the exit code.

    `start` is the client's method that starts the job, and `request` holds the job's fields.
    """
    if (file is None) == ("dataset_id" not in request):
        raise FairSPError("Give either a file or --dataset.")
    has_limit = (
        request.keys() & {"max_gap", "min_ratio", "tolerance", "assurance", "champion_column"}
        or request.get("method") == "calibrated"
    )
    if output.check and not has_limit:
        raise FairSPError("--check needs a limit: give --max-gap, --min-ratio or --tolerance.")
    _check_destination(output.report, file)
    if file:
        request["dataset_id"] = client.upload(file, **upload_fields, name=file.name).id
    elif file_only := sorted(upload_fields.keys() - {"seed", "favorable_label"}):
        raise FairSPError(f"--{file_only[0].replace('_', '-')} is for a file, not for --dataset.")
    else:
        request |= without_none(favorable_label=upload_fields.get("favorable_label"))
    job = start(request.pop("dataset_id"), **request)
    report_path = output.report or Path(f"report-{job.id}.html")
    report = job.report
    report.save(report_path, output.layout)
    if output.json:
        ids = {"job_id": job.id, "dataset_id": job.dataset_id, "report_url": job.report_url}
        print(json.dumps(ids | {"report_file": str(report_path)} | report, indent=2))
    else:
        from app.cli.display import show_report

        show_report(report)
        print(
            f"\nJob: {job.id}\nDataset: {job.dataset_id}\n"
            f"Report: {report_path}\nLink: {job.report_url}"
        )
    return job, EXIT_CODES[report["verdict"]] if output.check else 0


def _parse_setting(text: str) -> tuple[str, Any]:
    """Split the NAME=VALUE of `--set`. The value is read as JSON if it can be, and otherwise as
    text."""
    name, equals, value = text.partition("=")
    if not equals:
        raise FairSPError(f"--set takes NAME=VALUE, and got {text!r}.")
    try:
        return name, json.loads(value)
    except ValueError:
        return name, value


@prints_questions
@with_option_groups
def inspect(
    file: Annotated[Path, Argument(help="The table to look at.")],
    *,
    upload: UploadFields,
    as_json: Annotated[bool, Option("--json", help="Print the answer as JSON.")] = False,
    connection: Connection,
) -> None:
    """Print what an upload of a table would find and ask. Nothing is stored."""
    inspection = connect(connection).inspect(file, **upload.stated())
    if as_json:
        print(json.dumps(inspection, indent=2))
        return
    from app.cli.display import show_columns

    show_columns(inspection)
    print(f"\n{findings_text(inspection.findings, vars(upload)) or 'There is nothing to ask.'}")


@prints_questions
@with_option_groups
def train(
    file: File = None,
    *,
    dataset: DatasetId = None,
    upload: UploadFields,
    method: Annotated[
        str | None, Option(help="Default: calibrated with a limit, else fairsp.")
    ] = None,
    target: TargetFields,
    reporting: ReportFields,
    threshold: Annotated[str | None, Option(help="A probability, or `balanced`.")] = None,
    alternative: AlternativeFields,
    column: ColumnFields,
    features: FeatureFields,
    seed: Annotated[
        int | None, Option(help="Fixes the split, the training and a simulation.")
    ] = None,
    test_fraction: Annotated[float | None, Option(help="The share of rows held out.")] = None,
    test_column: Annotated[
        str | None, Option(help="A yes/no column marking held-out rows.")
    ] = None,
    settings: Annotated[
        list[str] | None, Option("--set", help="NAME=VALUE, a method's own setting.")
    ] = None,
    model: Annotated[Path | None, Option(help="Where to save the ONNX file.")] = None,
    output: Output,
    connection: Connection,
) -> None:
    """Upload a table, train a model, and print and save its report."""
    request = without_none(
        dataset_id=dataset,
        method=method,
        threshold=threshold,
        seed=seed,
        test_fraction=test_fraction,
        test_column=test_column,
        **vars(alternative),
        **vars(column),
        **vars(features),
        **vars(target),
        **vars(reporting),
    ) | dict(map(_parse_setting, settings or []))
    upload_fields = without_none(
        **upload.stated(), seed=seed if upload.mode == "simulate" else None
    )
    _check_destination(model, file)
    client = connect(connection)
    job, exit_code = _run_job(client, client.train, request, file, upload_fields, output)
    if model:
        job.save(model)
    raise typer.Exit(exit_code)


@prints_questions
@with_option_groups
def audit(
    file: File = None,
    *,
    dataset: DatasetId = None,
    upload: UploadFields,
    prediction_column: Annotated[
        str | None, Option(help="The column of decisions or scores. Default: the label.")
    ] = None,
    threshold: Annotated[
        str | None, Option(help="Scores from this value up are positive. Or `median`.")
    ] = None,
    column: ColumnFields,
    job: Annotated[str | None, Option(help="A training job whose model to check instead.")] = None,
    target: TargetFields,
    reporting: ReportFields,
    output: Output,
    connection: Connection,
) -> None:
    """Upload a table, and report on the predictions in it or on a stored model's."""
    if prediction_column and job:
        raise FairSPError("Give --prediction-column or --job, and not both.")
    request = without_none(
        dataset_id=dataset,
        prediction_column=prediction_column,
        threshold=threshold,
        job_id=job,
        **vars(column),
        **vars(target),
        **vars(reporting),
    )
    client = connect(connection)
    _, exit_code = _run_job(client, client.audit, request, file, upload.stated(), output)
    raise typer.Exit(exit_code)


def _with_numbers(row: dict[str, str]) -> dict[str, Any]:
    """Return a row of the predictions' CSV with its numeric columns as floats, or None where
    blank."""
    is_number = re.compile(r"score|probability|reference_score|reason_\d+_contribution").fullmatch
    return {
        name: (float(cell) if cell else None) if is_number(name) else cell
        for name, cell in row.items()
    }


@with_option_groups
def predict(
    job: Annotated[str, Argument(help="The training job's id, or `latest`.")],
    file: Annotated[Path, Argument(help="A table with the model's features.")],
    *,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Default: standard output.")
    ] = None,
    id_column: Annotated[str | None, Option(help="A column to copy into the result.")] = None,
    reasons: Annotated[int | None, Option(help="How many reasons to give for each row.")] = None,
    column_names: Annotated[
        str | None, Option(help="Comma-separated, if there is no header.")
    ] = None,
    decimal: Annotated[
        str | None, Option(help="The decimal mark, if not the training file's.")
    ] = None,
    day_first: Annotated[
        bool | None, Option("--day-first/--month-first", help="Likewise for dates.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Write JSON in place of CSV.")] = False,
    connection: Connection,
) -> None:
    """Write each row's label, score and probability, in row order."""
    _check_destination(output, file)
    fields = without_none(
        id_column=id_column,
        reasons=reasons,
        column_names=column_names,
        decimal=decimal,
        day_first=day_first,
    )
    with (
        connect(connection).get_model(job).predictions_as_csv(file, **fields) as response,
        output.open("wb") if output else nullcontext(sys.stdout.buffer) as sink,
    ):
        if as_json:
            rows = csv.DictReader(io.StringIO(response.read().decode(), newline=""))
            predictions = list(map(_with_numbers, rows))
            sink.write(json.dumps({"predictions": predictions}).encode() + b"\n")
        else:
            sink.writelines(response.iter_bytes())
    for warning in json.loads(response.headers["FairSP-Warnings"]):
        print(f"Note: {warning}", file=sys.stderr)
