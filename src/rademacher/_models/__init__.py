"""Certificates for scikit-learn models."""
