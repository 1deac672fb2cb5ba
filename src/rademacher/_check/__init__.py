"""Verifying a saved certificate."""
