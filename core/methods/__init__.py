"""Training methods. Only `settings` is free of torch and LightGBM."""
