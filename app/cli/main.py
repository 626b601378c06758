"""The `fairsp` command. Each subcommand imports what it needs when it runs, so help is quick."""

import io
import sys

import typer

from app.cli import keys, local, monitor, remote, service
from core.errors import FairSPError

cli = typer.Typer(
    help="Train and audit classifiers when the sensitive attribute is semi-private.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    service.serve,
    service.api,
    service.worker,
    service.migrate,
    service.check,
    local.randomize,
    remote.inspect,
    remote.train,
    remote.audit,
    remote.predict,
):
    cli.command()(command)
cli.add_typer(monitor.cli, name="monitor")
cli.add_typer(keys.cli, name="keys")


def main() -> None:
    """Run the command line, and turn each expected error into a short message and an exit code."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # Group names may not fit the terminal's encoding.
    try:
        sys.exit(cli(standalone_mode=False) or 0)
    except typer.Abort:
        sys.exit(130)
    except typer.TyperException as error:  # A usage error, or the help that no arguments give.
        message = getattr(error, "format_message", error.__str__)()
        print(message if "\n" in message else f"Error: {message}", file=sys.stderr)
        sys.exit(2)
    except FairSPError as error:
        sys.exit(f"Error: {error.for_operator()}")
    except OSError as error:
        where = f": {error.filename}" if error.filename else ""
        sys.exit(f"Error: {error.strerror or error}{where}")
    except Exception as error:
        # The client's and pydantic's errors are slow to import, so they are looked for only here.
        from pydantic import ValidationError

        import fairsp

        if isinstance(error, fairsp.FairSPError):
            sys.exit(f"Error: {error}")
        if not isinstance(error, ValidationError):
            raise
        from core.jobs.validation import describe_errors

        sys.exit(f"Error: {describe_errors(error.errors())}")
