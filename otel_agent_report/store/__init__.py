"""The files of a report folder, and their locks."""
