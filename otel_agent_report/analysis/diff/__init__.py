"""`diff`: two runs as one tree."""
