"""Everything that a verdict rests on. It checks and never searches, in exact or ball arithmetic."""
