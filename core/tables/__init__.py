"""Read a user's file, infer its column types and parse its cells."""
