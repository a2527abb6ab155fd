"""Fitting and predicting on Dask. docs/scaling.md is the guide.

`predict` spreads many queries over the workers. `fit` leaves the training rows on them, in shards.
"""

from importlib.util import find_spec

if not all(map(find_spec, ("dask", "distributed", "pandas", "pyarrow"))):
    raise ImportError(
        "Working on a cluster needs Dask: install nearkin with its extra, nearkin[dask]."
    )

from nearkin.distributed.fitting import fit
from nearkin.distributed.frames import predict
from nearkin.distributed.sharded import ShardedModel

__all__ = ["ShardedModel", "fit", "predict"]
