"""Every route of the console, for the application to include."""

from app.console import datasets, job_forms, jobs, monitors, plans, scoring, sign_in

ROUTERS = [
    sign_in.open_router,
    *(module.router for module in (sign_in, datasets, job_forms, jobs, scoring, monitors, plans)),
]
"""The console's routers. Only the first can be used without signing in."""
