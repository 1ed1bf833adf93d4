"""A MIMO-OFDM link simulator with a CSI feedback loop."""
