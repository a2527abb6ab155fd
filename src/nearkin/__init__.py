"""Exact, fast k-nearest-neighbour prediction that shows the rows behind each answer.

`fit` takes a table and returns a `Model`; the estimators stand in for scikit-learn's.
Names load on first use, so importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from nearkin._runtime import forks as _forks  # noqa: F401  It must be there to see a fork happen.
from nearkin.errors import ModelFileError, NearkinError, NearkinWarning, TieError

if TYPE_CHECKING:
    from nearkin._model.choosing import choose_k as choose_k
    from nearkin._model.evaluation import Evaluation as Evaluation
    from nearkin._model.fitting import fit as fit
    from nearkin._model.model import Model as Model
    from nearkin._model.storage.file import load as load
    from nearkin._tuning.curve import Curve as Curve
    from nearkin._working import solve as solve
    from nearkin.estimators import KNeighborsClassifier as KNeighborsClassifier
    from nearkin.estimators import KNeighborsRegressor as KNeighborsRegressor
    from nearkin.estimators import KNeighborsTransformer as KNeighborsTransformer
    from nearkin.estimators import KNNImputer as KNNImputer
    from nearkin.estimators import NearestNeighbors as NearestNeighbors
    from nearkin.estimators import RadiusNeighborsClassifier as RadiusNeighborsClassifier
    from nearkin.estimators import RadiusNeighborsRegressor as RadiusNeighborsRegressor
    from nearkin.estimators import RadiusNeighborsTransformer as RadiusNeighborsTransformer

__version__ = "0.1.0"

_HOMES = {
    "choose_k": "_model.choosing",
    "Curve": "_tuning.curve",
    "Evaluation": "_model.evaluation",
    "fit": "_model.fitting",
    "load": "_model.storage.file",
    "Model": "_model.model",
    "solve": "_working",
    "KNeighborsClassifier": "estimators",
    "KNeighborsRegressor": "estimators",
    "KNeighborsTransformer": "estimators",
    "KNNImputer": "estimators",
    "NearestNeighbors": "estimators",
    "RadiusNeighborsClassifier": "estimators",
    "RadiusNeighborsRegressor": "estimators",
    "RadiusNeighborsTransformer": "estimators",
}
__all__ = ["ModelFileError", "NearkinError", "NearkinWarning", "TieError"]
__all__ += list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
