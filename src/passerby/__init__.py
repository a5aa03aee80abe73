"""Count cyclists and pedestrians in fixed-camera video."""
