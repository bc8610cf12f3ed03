"""Searches for proofs. Nothing here is trusted: the kernel replays whatever they find."""
