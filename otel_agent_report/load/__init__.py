"""Reading back what was recorded: runs as typed nodes, and their index rows."""
