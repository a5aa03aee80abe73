"""Association, linking and kinds."""
