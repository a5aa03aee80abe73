"""What a fixed camera sees: background, activity, perspective and search space."""
