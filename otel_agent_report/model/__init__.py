"""The data types that every other layer shares."""
