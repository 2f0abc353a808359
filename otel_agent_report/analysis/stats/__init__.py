"""`stats`: calls, errors, durations, tokens and cost."""
