"""The database of tracks."""
