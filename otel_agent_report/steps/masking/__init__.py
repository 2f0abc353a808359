"""Keeps secrets, and with content=False all text, out of the files and the terminal.

Start at `masker`, which calls `secrets`. The finders below that work on UTF-8 bytes and yield (start, end)
pairs. They read plain text and JSON, however often encoded, so their patterns allow any number of
backslashes in an escape. Groups are repeated as (?>(?:...)*), never possessively, which Python 3.11.2
(Debian 12) gets wrong.
"""
