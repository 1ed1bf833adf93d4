"""Fits propagation paths to a channel, or to samples of it, and codes them."""
