"""The report folder on disk."""
