"""The database of tracks."""

from passerby.store.database import DATABASE, Store

__all__ = ["DATABASE", "Store"]
