"""Who belongs to which group. `interface` has the type, and the other files build or check it."""
