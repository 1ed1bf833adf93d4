"""Plans a study, simulates it batch by batch, and stores its results."""
