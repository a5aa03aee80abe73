"""Alerts as JSON, posted to an address."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import httpx

from passerby.live.receivers import TIMEOUT_SECONDS, DeliveryError, Receiver

_LIBRARY_LOG = logging.getLogger("httpx")


class Webhook(Receiver):
    def __init__(self, url: str, headers: Mapping[str, str]) -> None:
        self._url, self._client = url, httpx.Client(headers=dict(headers), timeout=TIMEOUT_SECONDS)
        _LIBRARY_LOG.addFilter(self._is_about_another)

    def send(self, message: dict[str, Any], snapshot: Path | None) -> None:
        key = {"Idempotency-Key": f"{message['id']}-{message['event']}"}
        try:
            with self._client.stream("POST", self._url, json=message, headers=key) as response:
                if not response.is_success:
                    raise DeliveryError(f"The webhook answered {response.status_code}; check its address and headers.")
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            cause = type(error).__name__
            raise DeliveryError(f"The webhook cannot be reached ({cause}); check its address and its server.") from None

    def close(self) -> None:
        self._client.close()
        _LIBRARY_LOG.removeFilter(self._is_about_another)

    def _is_about_another(self, record: logging.LogRecord) -> bool:
        """The library logs each address, password and all, in any program that logs at the level INFO."""
        return not any(isinstance(part, httpx.URL) and part == self._url for part in record.args or ())
