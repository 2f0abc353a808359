"""Turns a report into HTML pages and terminal lines."""
