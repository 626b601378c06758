"""The commands that run the service: `fairsp serve`, `api`, `worker`, `migrate` and `check`.

Each imports what it needs when it runs, so that `--help` is quick.
"""

from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.launch import WorkerLaunch

if TYPE_CHECKING:
    from core.store.store import Store

Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=0, max=65_535)]
Concurrency = Annotated[
    int | None, typer.Option(min=1, help="Jobs at a time. Default: one per core, up to 4.")
]


def open_store() -> "Store":
    """Return the service's database, broker and file storage, with the database brought up to
    date."""
    from core.store.settings import Settings
    from core.store.store import Store

    store = Store(Settings())
    store.set_up()
    return store


def serve(
    host: Host = "127.0.0.1",
    port: Port = 8000,
    concurrency: Concurrency = None,
    demo: Annotated[bool, typer.Option("--demo", help="Also train on the bundled sample.")] = False,
) -> None:
    """Migrate, then run the API and a worker."""
    from app.cli.server import run_server

    run_server(open_store(), host, port, worker=WorkerLaunch(concurrency), demo=demo)


def api(host: Host = "127.0.0.1", port: Port = 8000) -> None:
    """Run the API alone."""
    from app.cli.server import run_server

    run_server(open_store(), host, port)


def worker(concurrency: Concurrency = None) -> None:
    """Run a worker alone."""
    from core.store.settings import Settings

    Settings()  # A bad setting is reported here, in one line.
    WorkerLaunch(concurrency).replace_this_process()


def migrate() -> None:
    """Bring the database up to date."""
    open_store()
    print("The database is up to date.")


def check() -> None:
    """Exit with 0 if the database and the broker answer, and storage takes a file."""
    from core.store.settings import Settings
    from core.store.store import Store

    store = Store(Settings())
    for name, probe in (store.checks | {"storage": store.files.probe}).items():
        probe()
        print(f"The {name} answers.")
