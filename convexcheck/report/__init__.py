"""Checked results drawn as terminal text, JSON and JUnit XML."""
