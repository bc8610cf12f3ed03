"""From one claim to one verdict: the searches in turn, time limits and workers."""
