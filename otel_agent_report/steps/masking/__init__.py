"""What must not reach a file or the terminal."""
