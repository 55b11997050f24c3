"""Audio in, decisions out. A stream is a slot in arrays, and time is a sample index."""
