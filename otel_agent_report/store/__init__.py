"""Stage 3: the files of a report folder."""
