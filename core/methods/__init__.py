"""The training methods. Each takes the training rows as a `Task`, and returns a `Fit`."""
