"""One module for each tracing convention. A module that defines DIALECT is found by itself."""
