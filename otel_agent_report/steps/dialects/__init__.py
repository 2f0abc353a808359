"""One module for each tracing convention. A module that defines DIALECT is discovered automatically."""
