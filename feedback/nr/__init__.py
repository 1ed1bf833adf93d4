"""The parts of the 5G NR codebooks of TS 38.214, clause 5.2.2.2."""
