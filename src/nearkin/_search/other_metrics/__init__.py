"""Searches that stand in for an `Index`: for sparse rows, and for metrics that are not norms."""
