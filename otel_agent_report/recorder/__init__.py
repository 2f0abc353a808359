"""From plain spans to a written report, for every way in."""
