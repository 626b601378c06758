"""`fairsp monitor`: follow a model in production.

A monitor audits each new batch of a model's decisions, and raises an alarm if the model breaks its
fairness limit or its features drift. `with_option_groups` turns each dataclass parameter of a
command into an option for each of its fields.
"""

import datetime
import json
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from app.cli.findings import prints_questions
from app.cli.options import (
    Connection,
    ScoreCodeFields,
    TargetFields,
    UploadFields,
    with_option_groups,
    without_none,
)
from app.cli.remote import connect
from core.errors import InputError

cli = typer.Typer(help="Follow a model in production.", no_args_is_help=True, rich_markup_mode=None)
ALARM_EXIT_CODE = 3
"""The exit code of `--check` for a monitor in alarm. It is also that of a verdict of `not_met`."""
MonitorId = Annotated[str, Option("--monitor", help="The monitor's id, or `latest`.")]
Check = Annotated[
    bool, Option("--check", help=f"Exit 0 if it is ok, and {ALARM_EXIT_CODE} in alarm.")
]
AsJson = Annotated[bool, Option("--json", help="Print the monitor as JSON.")]


def _print_and_exit(monitor: dict[str, Any], *, as_json: bool, check: bool = False) -> None:
    """Print a monitor and exit. With `check`, the exit code says whether it is in alarm."""
    if as_json:
        print(json.dumps(monitor, indent=2))
    else:
        from app.cli.display import show_monitor

        show_monitor(monitor)
    raise typer.Exit(ALARM_EXIT_CODE if check and monitor["state"] == "alarm" else 0)


@cli.command()
@with_option_groups
def create(
    job: Annotated[str, Argument(help="A training job or an audit, or `latest`.")] = "latest",
    *,
    name: Annotated[str | None, Option(help="A title.")] = None,
    target: TargetFields,
    window: Annotated[int | None, Option(help="How many of the newest batches to pool.")] = None,
    batches_per_person: Annotated[
        int | None, Option(help="How many batches one person is usually in.")
    ] = None,
    ignore_drift: Annotated[
        list[str] | None, Option(help="A feature that is meant to change. Repeatable.")
    ] = None,
    as_json: AsJson = False,
    connection: Connection,
) -> None:
    """Start a monitor, with the job's model or column, and its limit unless you give one."""
    settings = without_none(
        name=name, window=window, batches_per_person=batches_per_person, ignore_drift=ignore_drift
    )
    monitor = connect(connection).monitor(job, **settings, **without_none(**vars(target)))
    _print_and_exit(monitor.fields, as_json=as_json)


@cli.command()
@prints_questions
@with_option_groups
def add(
    file: Annotated[Path, Argument(help="The batch. It is uploaded like the job's dataset.")],
    *,
    monitor: MonitorId = "latest",
    name: Annotated[str | None, Option(help="Default: the file's name.")] = None,
    date: Annotated[
        datetime.datetime | None, Option(formats=["%Y-%m-%d"], help="Its day, if it is late.")
    ] = None,
    upload: UploadFields,
    codes: ScoreCodeFields,
    check: Check = False,
    as_json: AsJson = False,
    connection: Connection,
) -> None:
    """Upload a batch, audit it, and print the monitor's state."""
    remote_monitor = connect(connection).get_monitor(monitor)
    remote_monitor.add(
        file,
        name=name,
        date=date.date() if date else None,
        **upload.stated(),
        **without_none(**vars(codes)),
    )
    _print_and_exit(remote_monitor.fields, as_json=as_json, check=check)


@cli.command()
@with_option_groups
def show(
    *,
    monitor: MonitorId = "latest",
    check: Check = False,
    as_json: AsJson = False,
    connection: Connection,
) -> None:
    """Print the monitor's state."""
    _print_and_exit(connect(connection).get_monitor(monitor).fields, as_json=as_json, check=check)


@cli.command()
@with_option_groups
def withdraw(
    batch: Annotated[str, Argument(help="The batch's name or id.")],
    *,
    monitor: MonitorId = "latest",
    as_json: AsJson = False,
    connection: Connection,
) -> None:
    """Take a batch out, as if it had never come."""
    remote_monitor = connect(connection).get_monitor(monitor)
    ids = [
        candidate.id
        for candidate in (*remote_monitor.batches, *remote_monitor.unfinished)
        if batch in (candidate.id, candidate.name)
    ]
    if not ids:
        raise InputError(f"The monitor has no batch {batch!r}.")
    if len(ids) > 1:
        raise InputError(f"Several batches are named {batch!r}. Give an id: {', '.join(ids)}.")
    _print_and_exit(remote_monitor.withdraw(ids[0]).fields, as_json=as_json)


@cli.command()
@with_option_groups
def acknowledge(
    *, monitor: MonitorId = "latest", as_json: AsJson = False, connection: Connection
) -> None:
    """Say that the alarms have been seen."""
    _print_and_exit(connect(connection).get_monitor(monitor).acknowledge().fields, as_json=as_json)


@cli.command()
@with_option_groups
def restart(
    *,
    monitor: MonitorId = "latest",
    new_reference: Annotated[
        bool, Option("--new-reference", help="Measure drift from the next batch.")
    ] = False,
    as_json: AsJson = False,
    connection: Connection,
) -> None:
    """Close the alarms, and gather evidence afresh."""
    remote_monitor = connect(connection).get_monitor(monitor).restart(new_reference=new_reference)
    _print_and_exit(remote_monitor.fields, as_json=as_json)
