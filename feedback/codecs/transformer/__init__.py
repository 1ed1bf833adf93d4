"""`transformer`: the two-sided model of 3GPP's study of learned CSI feedback (TR 38.843)."""
