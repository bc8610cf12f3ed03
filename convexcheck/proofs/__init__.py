"""Proof files: the searches for each step's certificate or counterexample. Nothing here is trusted."""
