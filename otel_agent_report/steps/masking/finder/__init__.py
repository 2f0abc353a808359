"""The parts of the secret finder. They work on UTF-8 bytes and give (start, end) pairs.

Groups are repeated as (?>(?:...)*), never possessively: Python 3.11.2 (Debian 12) gets that wrong.
"""
