"""One model's searches spread over a cluster, for a caller who reads and writes the rows itself."""

import math
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from distributed import Client, KilledWorker

from nearkin._model.model import Model
from nearkin._predictor import Predictor
from nearkin._runtime.arrays import Floats, Ints
from nearkin._tables import printable
from nearkin.distributed.graphs import compute, constant, keep, task
from nearkin.distributed.relay import Question, Relay, RelayedModel, Whole, batches
from nearkin.errors import NearkinError

_CONNECT_SECONDS = 10
# More batches than threads even out the load; a smaller batch than this is not worth sending.
_BATCHES_PER_THREAD, _LEAST_BATCH = 2, 1000


@contextmanager
def on_cluster(model: Model, address: str) -> Iterator[Model]:
    """The same model, with its searches made by the workers of the scheduler at `address`."""
    with _connect(address) as client:
        threads = sum(client.nthreads().values())
        if not threads:
            raise NearkinError(f"The scheduler at {address} has no workers. Start some first.")
        training, recipe = model.predictor.training, model.predictor.recipe
        (copy,) = keep([constant(Predictor(training, recipe, model.predictor.n_jobs))])

        def ask(question: Question, codes: Floats, position: Ints) -> list[Any]:
            size = max(_LEAST_BATCH, math.ceil(len(codes) / (_BATCHES_PER_THREAD * threads)))
            try:
                return compute(
                    task(question, copy, codes[batch], position[batch])
                    for batch in batches(len(codes), size)
                )
            except (KilledWorker, CancelledError, OSError, ImportError, RuntimeError) as error:
                raise NearkinError(
                    f"The cluster at {address} gave no answer ({type(error).__name__}). Look at its "
                    "logs, and check that the scheduler and workers have this release of nearkin."
                ) from error

        fitted = replace(model.fitted, predictor=Relay(training, recipe, ask))
        whole = Whole(len(training), model.votes, model.checks)
        yield RelayedModel(model.schema, model.settings, fitted, whole)


def _connect(address: str) -> Client:
    try:
        if not address.strip():  # Dask would start a cluster of its own.
            raise ValueError("no address")
        return Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError, TypeError) as error:
        raise NearkinError(
            f'No Dask scheduler answers at "{printable(address)}". '
            "Give the address that `dask scheduler` prints, such as tcp://127.0.0.1:8786."
        ) from error
