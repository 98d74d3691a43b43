"""Measurements of toolsift beside its peers. Run each as `python -m benchmarks.NAME` from the project's root."""
