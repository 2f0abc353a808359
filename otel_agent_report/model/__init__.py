"""Plain data and settings that every other layer shares."""
