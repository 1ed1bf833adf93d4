"""The adapter between the uplink and an encoder and decoder that were trained elsewhere."""
