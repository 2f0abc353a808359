"""Takes spans from any way in, and decides what is written when."""
