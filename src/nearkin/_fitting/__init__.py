"""Training rows and settings in, a fitted predictor out. The estimators and tables both fit here."""

from nearkin._fitting.automatic import fit_predictor, make_trial

__all__ = ["fit_predictor", "make_trial"]
