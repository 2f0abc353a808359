"""A run as JSON, as a page and as terminal lines."""
