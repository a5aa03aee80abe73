"""Live cameras: watching, alerts and their evidence, delivery, and the console."""
