"""Compiling kernels, running them on threads, and writing files safely."""
