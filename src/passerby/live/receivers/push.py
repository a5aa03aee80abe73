"""Email, phone push and chat, through Apprise."""

from pathlib import Path
from typing import Any

import apprise

from passerby.errors import PasserbyError
from passerby.live.receivers import DeliveryError, Receiver


class Push(Receiver):
    def __init__(self, name: str, url: str, *, snapshot: bool) -> None:
        # Without an address for its logos, Apprise has each service fetch them from its maker.
        asset = apprise.AppriseAsset(app_id="Passerby", app_desc="Passerby", image_url_mask="", image_url_logo="")
        self._apprise, self._snapshot = apprise.Apprise(asset=asset), snapshot
        if not self._apprise.add(url):
            raise PasserbyError(f"Apprise does not know the address of {name!r}; write it as Apprise's manual shows.")

    def send(self, message: dict[str, Any], snapshot: Path | None) -> None:
        lines = [f"{message['text']}.", f"{message['time'][:19].replace('T', ' ')}, alert {message['id']}"]
        if not self._apprise.notify(
            title=f"Passerby: {message['text']}",
            body="\n".join(filter(None, [*lines, message["url"]])),
            body_format=apprise.NotifyFormat.TEXT,
            notify_type=apprise.NotifyType.WARNING,
            attach=str(snapshot) if snapshot and self._snapshot else None,
        ):
            raise DeliveryError("The service did not take the message; check its Apprise address and the network.")
