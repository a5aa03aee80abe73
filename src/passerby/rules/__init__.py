"""What tracks mean: crossings of lines, speeds, and stays in zones."""
