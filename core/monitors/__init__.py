"""Follow a model over many batches: its evidence against the limit, and drift in its inputs."""
