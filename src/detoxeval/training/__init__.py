"""Fitting judges, classifiers and the models of `lite` and `lite2`."""
