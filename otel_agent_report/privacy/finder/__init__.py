"""The parts of the secret finder. They work on UTF-8 bytes and give (start, end) pairs."""
