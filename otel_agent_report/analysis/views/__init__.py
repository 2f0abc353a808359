"""Answers laid out for people: as tables, as Markdown, and as pages."""
