"""The formats of noise traces. `noise-models/readers/` parses them, for both engines."""
