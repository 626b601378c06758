"""Everything that the API and the workers share."""
