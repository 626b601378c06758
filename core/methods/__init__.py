"""Training methods: a `Task` in, and a scorer and plain data out."""
