"""Who belongs to which group. `interface` has the type, and each other file is one source."""
