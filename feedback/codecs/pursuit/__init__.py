"""`pursuit`: eigenvectors as a few entropy-coded plane waves, in any number of bits."""
