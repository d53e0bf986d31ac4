"""Fitting judges and classifiers."""
