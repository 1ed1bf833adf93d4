"""A network of cells, on the same timeline and with the same UEs, reports and precoders as a single cell."""
