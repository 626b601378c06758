"""Small models that a report needs, and that are never released."""
