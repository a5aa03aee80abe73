"""Who is logged in. It outlasts a restart, so that a console on a wall carries on after a power cut."""

import hashlib
import secrets
import time
from contextlib import suppress
from pathlib import Path

from passerby.errors import StoreError
from passerby.store.sqlite import Database

_IDLE_SECONDS, _NOTED_EVERY_SECONDS, _MOST = 7 * 86_400, 3600, 1000


class Sessions(Database):
    """Each belongs to an `owner`, which is any text that stands for an account as it was at the login."""

    application_id = int.from_bytes(b"PsSe")
    migrations = ("CREATE TABLE sessions (digest TEXT PRIMARY KEY, owner TEXT NOT NULL, used REAL NOT NULL)",)

    def __init__(self, folder: Path) -> None:
        super().__init__(folder / "sessions.db", private=True)

    def open(self, owner: str) -> str:
        """The secret of a new session."""
        with self._transaction():
            self._rows(
                "DELETE FROM sessions WHERE digest NOT IN (SELECT digest FROM sessions ORDER BY -used LIMIT ?)", _MOST
            )
            self._rows(
                "INSERT INTO sessions VALUES (?, ?, ?)", digest(secret := secrets.token_urlsafe(32)), owner, time.time()
            )
        return secret

    def owner(self, secret: str) -> str | None:
        query, now = "SELECT owner, used FROM sessions WHERE digest = ? AND used > ?", time.time()
        if not (rows := self._rows(query, digest(secret), now - _IDLE_SECONDS)):
            return None
        if now - rows[0][1] > _NOTED_EVERY_SECONDS:
            with suppress(StoreError):  # A full disk must not shut the operators out.
                self._rows("UPDATE sessions SET used = ? WHERE digest = ?", now, digest(secret))
        return rows[0][0]

    def end(self, secret: str) -> None:
        self._rows("DELETE FROM sessions WHERE digest = ?", digest(secret))


def digest(secret: str) -> str:
    """What is kept of a secret that is too long to guess."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
