"""The patterns that `findings` looks for. Each sees every run once, and then says what it found."""
