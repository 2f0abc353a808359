"""`findings`: each pattern is given every run once, and then says what it found."""
