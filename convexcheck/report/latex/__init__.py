"""Derivations in LaTeX, drawn from checked results."""
