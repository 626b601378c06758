"""Build the FastAPI application that serves the API and the web console."""

import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI
from fastapi.telemetry import TelemetryConfig
from fastapi_offline import FastAPIOffline

from app.api.middleware import RequestObserver
from app.api.openapi import DESCRIPTION, finish_document
from app.api.problems import add_problem_handlers
from app.api.routes import datasets, jobs, monitors, operations, predictions, reports, submissions
from app.api.service import Service
from app.console import routes as console
from core.store.queue.sweeper import Sweeper
from core.store.store import Store

_TAGS = ("datasets", "start work", "jobs", "reports", "models", "monitors", "service")
"""The headings under which Swagger UI groups the routes, in order."""
_NO_TELEMETRY: TelemetryConfig = {
    "auto_configure": False,
    "tracing": False,
    "metrics": False,
    "logs": False,
    "operation_spans": False,
}
"""The settings that turn FastAPI's telemetry off. Otherwise `OTEL_` variables that were set for
another program would export our requests."""


def create_app(store: Store) -> FastAPI:
    """Return the application, with its routes, error handlers and OpenAPI document."""

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        """Run the routes' shared state and the clean-up thread while the server is up."""
        app.state.service = Service(store)
        stop = threading.Event()
        threading.Thread(target=Sweeper(store).run, args=(stop,), daemon=True).start()
        yield
        stop.set()
        app.state.service.scoring_pool.stop()

    app = FastAPIOffline(
        title="FairSP",
        description=DESCRIPTION,
        version=version("fairsp"),
        redoc_url=None,
        lifespan=lifespan,
        telemetry=_NO_TELEMETRY,
        openapi_tags=[{"name": tag} for tag in _TAGS],
        generate_unique_id_function=lambda route: route.name,
        swagger_ui_parameters={
            "validatorUrl": None,
            "tryItOutEnabled": True,
            "persistAuthorization": True,
            "defaultModelsExpandDepth": 0,
        },
    )
    # Routes are tried in order, and predictions are the calls for which that time matters.
    for module in (predictions, jobs, datasets, submissions, reports, monitors, operations):
        app.include_router(module.router)
    app.include_router(reports.link_router)
    app.include_router(operations.open_router)
    for router in console.ROUTERS:
        app.include_router(router)
    add_problem_handlers(app)
    app.add_middleware(RequestObserver)
    finish_document(app)
    return app
