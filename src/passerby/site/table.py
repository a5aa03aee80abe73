"""What every table of the site file shares."""

from collections import Counter
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, ConfigDict, Field, model_validator

MAX_SHAPES = 100
"""The most lines, and the most zones, that a site can have."""
MAX_CORNERS = 1000

Pixel = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Point = tuple[Pixel, Pixel]
Corners = Annotated[tuple[Point, ...], Field(min_length=3, max_length=MAX_CORNERS)]
Name = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]*$")]


class Table(BaseModel):
    """A table of the site file. Validators raise `ValueError` with a clause that gives the cause and the remedy."""

    model_config = ConfigDict(frozen=True, str_strip_whitespace=True, coerce_numbers_to_str=True)
    newest: ClassVar[int] = 1
    """The latest version of the file that can be read."""
    outer_keys: ClassVar[set[str]] = set()
    """Keys that belong at the top of the file, and are easily typed under a heading."""

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        # A later version will have keys that this one does not know, so the version is the better complaint.
        if isinstance(version := table.get("version"), int) and version > cls.newest:
            raise ValueError(f"version {version} is newer than this Passerby reads ({cls.newest}); upgrade Passerby")
        keys = [field.alias or name for name, field in cls.model_fields.items()]
        for key in table:
            if key not in keys:
                raise ValueError(f"{key!r} is not a known key; {cls._advice(key, keys)}")
        return table

    @classmethod
    def _advice(cls, key: str, keys: list[str]) -> str:
        if key in cls.outer_keys:
            return "move it above the first [[line]] or [[zone]]"
        if near := get_close_matches(key.lower(), keys, 1):
            return f"change it to {near[0]!r}"
        return f"use one of {', '.join(keys)}"


def repeated(names: Iterable[str]) -> str | None:
    """A name that occurs twice. Letter case is ignored, as it is in tables of labels."""
    return next((name for name, times in Counter(map(str.casefold, names)).items() if times > 1), None)
