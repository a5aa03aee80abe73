"""Lines, zones and the like, as the page sends and receives them."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field

from passerby.site import MAX_CORNERS, Line, Site, Zone
from passerby.site.alerts import Area
from passerby.site.study import Ground

Type = Literal["line", "zone", "ignore", "blank", "ground"]
"""The heading of its table in the site file."""
Number = Annotated[float, Field(allow_inf_nan=False)]


class Shape(BaseModel):
    type: Type
    origin: int | None = None
    """Its place among the file's tables of that type. None if it is new."""
    name: str = ""
    points: Annotated[list[tuple[Number, Number]], Field(min_length=2, max_length=MAX_CORNERS)]
    directions: tuple[str, str] = ("", "")
    """The user's names for `Line.picture_directions`, where there are any."""
    bearing: Number | None = None
    alert: list[str] = []
    alert_direction: Literal[0, 1] | None = None
    dwell: Number | None = None
    metres: list[Number | None] = []

    @classmethod
    def of(cls, type: Type, origin: int, table: Line | Zone | Area | Ground) -> Self:
        fields = table.model_dump(include=set(cls.model_fields), exclude_defaults=True)
        if isinstance(table, Line):
            ways = list(zip(table.picture_directions, table.direction_names, strict=True))
            fields["directions"] = ["" if name == way else name for way, name in ways]
            alerting = (table.alert_direction or "").casefold()
            # The user's own names come first, since they may have called left "right".
            known = [name.casefold() for name in (*table.direction_names, *table.picture_directions)]
            fields["alert_direction"] = known.index(alerting) % 2 if alerting in known else None
        return cls(type=type, origin=origin, **fields)

    def keys(self) -> dict[str, Any]:
        """The keys of its table that the page can edit. Those that are best left out are None."""
        keys: dict[str, Any] = {"name": self.name.strip() or None, "points": self.points}
        if self.type == "line":
            ways = Line.model_construct(name="", points=tuple(self.points[:2])).picture_directions
            named = {way: name.strip() for way, name in zip(ways, self.directions, strict=True) if name.strip()}
            alerting = None if self.alert_direction is None else ways[self.alert_direction]
            keys |= {"directions": named or None, "bearing": self.bearing}
            keys |= {"alert_direction": alerting and named.get(alerting, alerting)}
        metres = [length for length in self.metres if length is not None]
        return keys | {"alert": self.alert or None, "dwell": self.dwell or None, "metres": metres or None}


def shapes_of(site: Site) -> list[Shape]:
    tables: dict[Type, tuple[Line | Zone | Area | Ground, ...]] = {
        "line": site.lines,
        "zone": site.zones,
        "ignore": site.ignore,
        "blank": site.blank,
        "ground": (site.ground,) if site.ground else (),
    }
    return [Shape.of(type, origin, table) for type, each in tables.items() for origin, table in enumerate(each)]
