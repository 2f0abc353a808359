"""`compare`: variants of an agent, set against each other case by case."""
