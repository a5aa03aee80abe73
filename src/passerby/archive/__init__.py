"""A folder of recordings: its timeline, chunks and workers."""
