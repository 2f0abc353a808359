"""Drives stages 2 to 5 for every way in, and decides what is written when."""
