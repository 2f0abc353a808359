"""The one accounting pass: steps in, a tree with its totals out. Pure functions."""
