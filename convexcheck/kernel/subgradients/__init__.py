"""Subgradients at an exact point: a first-order model, and the checks that rest on it."""
