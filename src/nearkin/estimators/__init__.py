"""Stand-ins for scikit-learn's neighbour estimators. Only this folder imports scikit-learn."""

from nearkin.estimators.classification import KNeighborsClassifier, RadiusNeighborsClassifier
from nearkin.estimators.imputation import KNNImputer
from nearkin.estimators.regression import KNeighborsRegressor, RadiusNeighborsRegressor
from nearkin.estimators.unsupervised import (
    KNeighborsTransformer,
    NearestNeighbors,
    RadiusNeighborsTransformer,
)

__all__ = [
    "KNNImputer",
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "KNeighborsTransformer",
    "NearestNeighbors",
    "RadiusNeighborsClassifier",
    "RadiusNeighborsRegressor",
    "RadiusNeighborsTransformer",
]
