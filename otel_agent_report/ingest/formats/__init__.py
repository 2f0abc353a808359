"""The formats of saved files, one module each. A JSON format has `matches` and `decode`."""
