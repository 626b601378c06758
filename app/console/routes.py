"""Every route of the console."""

from app.console import datasets, job_forms, jobs, monitors, plans, scoring, sign_in

ROUTERS = [
    sign_in.open_router,
    *(module.router for module in (sign_in, datasets, job_forms, jobs, scoring, monitors, plans)),
]
