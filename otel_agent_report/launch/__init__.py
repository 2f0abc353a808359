"""Running a user's program, with our start-up hooks in each Python process that it starts."""
