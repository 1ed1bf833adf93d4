"""Channel models, one module each."""
