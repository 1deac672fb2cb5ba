"""Random signs, and signed sums of tables. The only use of Numba."""
