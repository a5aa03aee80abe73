"""Clocks and decoding."""
