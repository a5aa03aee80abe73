"""Alerts as JSON, posted to an address."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import httpx

from passerby.live.receivers import TIMEOUT_SECONDS, DeliveryError, Receiver


class Webhook(Receiver):
    def __init__(self, url: str, headers: Mapping[str, str]) -> None:
        self._url, self._client = url, httpx.Client(headers=dict(headers), timeout=TIMEOUT_SECONDS)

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
