"""Small models that a report needs, and that are never released to users."""
