"""The loop of one worker process: claim jobs from the database and run them until none is left.

Importing this loads torch, LightGBM and polars. That must happen in the pool's child processes, and
not in their parent.
"""

import gc
import logging
from io import BytesIO

import torch
from threadpoolctl import threadpool_limits

from core.datasets.parquet import read_table, write_table
from core.datasets.sample import SAMPLE_FIELDS, sample_csv
from core.datasets.spec import DatasetSpec
from core.errors import FairSPError
from core.ingest.upload import prepare
from core.jobs.training.plan import plan_training
from core.jobs.training.request import read_job_request
from core.jobs.training.run import train
from core.limits import Limits
from core.logs import log_context
from core.privacy.gaussian import analytic_sigma
from core.store.queue import scheduling
from core.store.store import Store
from worker.attempt import Attempt
from worker.handlers import HANDLERS
from worker.loading import load_dataset
from worker.slots import Slot

log = logging.getLogger("fairsp.worker")
_WARM_UP_ROWS = 20_000
"""The rows of made-up data to warm up on. More would lengthen every process's start."""


def warm_up() -> None:
    """Train a throwaway model, so that no user's job pays for the libraries' slow first calls.

    It also limits torch and BLAS to one thread.
    """
    # The matrices are too small to gain from threads, and one thread keeps results repeatable.
    torch.set_num_threads(1)
    threadpool_limits(1, "blas")
    spec = DatasetSpec.model_validate(SAMPLE_FIELDS)
    fresh = prepare(BytesIO(sample_csv(_WARM_UP_ROWS)), spec, Limits())
    dataset = read_table(write_table(fresh).getvalue(), fresh.description)
    request = read_job_request({"dataset_id": "sample", "steps": 1})
    train(dataset, plan_training(dataset.description, request))
    analytic_sigma(epsilon=1, delta=1e-5)  # This loads the privacy accountant.
    gc.freeze()  # Otherwise the collector walks all of torch's objects, several times a job.


def work(store: Store, slot: Slot) -> None:
    """Run jobs one after another, until none is left, memory is short or the worker stops.

    `slot` is where this process tells the worker's other processes that it is busy.
    """
    last_dataset_id = None
    try:
        while True:
            slot.start_job()
            if slot.stopping or not slot.has_room():
                return
            with store.database.transaction() as session:
                claim = scheduling.claim_next(session)
            if claim is None:
                return
            if claim.dataset_id != last_dataset_id:  # Never hold two tables at once.
                load_dataset.cache_clear()
                last_dataset_id = claim.dataset_id
            log_context.set({"job_id": claim.id})
            Attempt(store, claim, slot).run(HANDLERS[claim.kind])
            log_context.set(None)
    except FairSPError as error:  # The API will wake a worker again for any job that waits.
        log.warning("could not claim a job", extra={"why": error.for_operator()})
    finally:
        load_dataset.cache_clear()
        slot.end_job()
