"""`--scheduler`."""

import argparse
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from nearkin.errors import NearkinError


def add_scheduler(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--scheduler",
        metavar="ADDRESS",
        help="search on this Dask cluster's workers; files are still read and written here",
    )


def scheduled(model: Any, parsed: argparse.Namespace) -> AbstractContextManager[Any]:
    """The model, searching on the cluster if one was named."""
    if parsed.scheduler is None:
        return nullcontext(model)
    try:
        from nearkin.distributed.cluster import on_cluster
    except ImportError as error:
        raise NearkinError(str(error)) from error
    return on_cluster(model, parsed.scheduler)
