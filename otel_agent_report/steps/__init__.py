"""Turning a span into a masked step: the dialects read it, and `build` makes the step."""
