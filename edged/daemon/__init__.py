"""`edged run`: one thread that owns the sources, the engine and the sockets."""
