"""Training detectors from labelled pictures."""
