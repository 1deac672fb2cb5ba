"""Bounds on a fitted model from the very rows that it was fitted on."""
