"""From what the dialects read to masked steps."""
