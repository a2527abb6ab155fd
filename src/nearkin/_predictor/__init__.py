"""Coded rows in, estimates out: the one predictor behind the estimators and the table model."""

from nearkin._predictor.predictor import Estimates, Predictor
from nearkin._predictor.recipe import Part, Recipe
from nearkin._predictor.scaled import ScaledSpace, scaled_space
from nearkin._predictor.training import Training

__all__ = ["Estimates", "Part", "Predictor", "Recipe", "ScaledSpace", "Training", "scaled_space"]
