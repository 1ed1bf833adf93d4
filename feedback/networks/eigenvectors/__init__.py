"""`input = "eigenvectors"`: each layer's image, the turn to broadside, and how layers share a report."""
