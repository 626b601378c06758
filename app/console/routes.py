"""Every route of the console."""

from app.console import datasets, jobs, monitors, plans, scoring, sign_in, starting

ROUTERS = [
    sign_in.open_router,
    *(module.router for module in (sign_in, datasets, starting, jobs, scoring, monitors, plans)),
]
