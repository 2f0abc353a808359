"""Reading step records: parsing, filtering, and grouping by run."""
