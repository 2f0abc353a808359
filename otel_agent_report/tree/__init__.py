"""Stage 4: steps become a tree, and the tree becomes the report and the records. All pure functions."""
