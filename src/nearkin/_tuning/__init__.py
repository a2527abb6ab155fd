"""Choices made on training rows: folds, losses, k, and the calibration of intervals."""
