"""The page on which lines and zones are drawn, and counts are reviewed."""
