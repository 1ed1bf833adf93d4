"""The entropy coding that `paths` and `pursuit` share."""
