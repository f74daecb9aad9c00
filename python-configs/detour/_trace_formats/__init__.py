"""The formats of noise traces. `noise-models/trace_*.cpp` parses them, for both engines."""
