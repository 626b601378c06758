"""Work out the precision of a study before any data is collected."""
