"""What tracks mean: crossings of lines."""
