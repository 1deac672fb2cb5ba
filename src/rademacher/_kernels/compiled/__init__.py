"""The Numba kernels. Importing any of these modules imports Numba, so callers do it late."""
