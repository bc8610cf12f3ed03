"""The kernel of proof files: a typed logic whose arithmetic is identities of rational functions."""
