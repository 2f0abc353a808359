"""Messages, usage and payloads: many providers' shapes in, one shape out."""
