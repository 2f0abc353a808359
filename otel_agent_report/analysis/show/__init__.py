"""`show`: a run, some of its turns, one step or a whole session, as Markdown."""
