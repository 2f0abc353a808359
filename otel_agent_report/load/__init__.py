"""Reading back what was recorded: runs as typed nodes, index rows, and step records."""
