"""The site file's keys that say when to raise an alert, and which parts of the picture to leave alone."""

from typing import Literal

from passerby.site.table import Table

FORMS = {
    "alert": 'a list of kinds from "pedestrian", "cyclist" and "wheelchair"',
}
"""How each key is written, for error messages."""


class LineAlerts(Table):
    pass


class ZoneAlerts(Table):
    alert: tuple[Literal["pedestrian", "cyclist", "wheelchair"], ...] = ()


class SiteAlerts(Table):
    pass
