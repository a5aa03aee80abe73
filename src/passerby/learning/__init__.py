"""Learning a site from its own footage."""
