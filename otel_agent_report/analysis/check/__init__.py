"""`check`: limits and baselines, for CI."""
