"""Detectors: one frame in, boxes out."""
