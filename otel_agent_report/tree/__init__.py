"""A run's steps as a tree, and that tree as records and a report. All are pure functions.

`assemble` builds the tree, and lists its passes in order. `records` and `report` each start from the result.
"""
