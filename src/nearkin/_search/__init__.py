"""Points in, neighbourhoods out. Nothing here sees a response."""

from nearkin._kernels.neighborhoods import Groups, Neighborhoods
from nearkin._kernels.rank import Reach
from nearkin._search.index import Index
from nearkin._search.job import Batch
from nearkin._search.metric import Metric

__all__ = ["Batch", "Groups", "Index", "Metric", "Neighborhoods", "Reach"]
