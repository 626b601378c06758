"""`fairsp keys`: create, list and revoke API keys.

These commands work on the database, so they must run where the service's settings are. Each imports
what it needs when it runs, so that `--help` is quick.
"""

import time
from typing import Annotated, Literal

import typer

from app.cli.service import open_store

cli = typer.Typer(
    help="Create, list and revoke API keys.", no_args_is_help=True, rich_markup_mode=None
)


@cli.command()
def create(
    project: Annotated[
        str, typer.Option(help="The project. It is created if it is new.")
    ] = "default",
    name: Annotated[str, typer.Option(help="A note of who or what holds the key.")] = "",
    role: Annotated[
        Literal["admin", "read", "predict"],
        typer.Option(help="read: reports only. predict: predictions only. admin: everything."),
    ] = "admin",
) -> None:
    """Print a new key. It cannot be shown again."""
    from core.store.keys import create_key
    from core.store.models import Role

    with open_store().database.exclusively() as session:
        key = create_key(session, project, name, Role(role))
    print(key)


@cli.command("list")
def list_all() -> None:
    """Show each key's id, project, date, state, name and role."""
    from core.store.keys import list_keys

    with open_store().database.transaction() as session:
        for key in list_keys(session):
            state = "revoked" if key.revoked_at else "active"
            day = f"{key.created_at:%Y-%m-%d}"
            print(key.id, key.project.name, day, state, key.name, key.role, sep="\t")


@cli.command()
def revoke(key: Annotated[str, typer.Argument(help="The key's id, or the key itself.")]) -> None:
    """Revoke a key, and the report links that it made."""
    from core.store.keys import TRUSTED_SECONDS, revoke_key

    with open_store().database.transaction() as session:
        revoked = revoke_key(session, key)
    time.sleep(TRUSTED_SECONDS)  # So that no API process still accepts it when this returns.
    print(f"Revoked {revoked.id}.")
