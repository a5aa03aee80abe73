"""A drawn clip with known crossings."""
