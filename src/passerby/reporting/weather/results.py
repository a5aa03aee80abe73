"""What the weather model finds."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Effect:
    """By what percentage the count differs with one thing, all else being equal, or why that cannot be said."""

    factor: str
    """`wind`, or `head wind`, `tail wind` and `side wind`; `rain`; `temperature`; `change`; and, for a wind, the same
    name followed by `before`, `after` or `change`."""
    label: str
    """What is compared, such as "5 m/s more head wind"."""
    percent: float | None = None
    interval: tuple[float, float] | None = None
    """The 95% interval, in percent."""
    why_not: str = ""
    """A sentence, where there is no number."""

    @property
    def found(self) -> bool:
        """Whether the interval leaves out zero."""
        return self.interval is not None and not self.interval[0] <= 0 <= self.interval[1]

    @property
    def text(self) -> str:
        if self.interval is None:
            return self.why_not
        return f"{self.percent:+.1f}% (95% interval {self.interval[0]:+.1f}% to {self.interval[1]:+.1f}%)"


@dataclass(frozen=True, slots=True)
class Fit:
    """The effects on one kind of road user at one line."""

    line: str
    kind: str
    hours: int
    """Hours with both a count and weather."""
    crossings: int
    effects: tuple[Effect, ...] = ()
    why_not: str = ""
    """A sentence, where there are no effects."""

    def __getitem__(self, factor: str) -> Effect:
        return {effect.factor: effect for effect in self.effects}[factor]


@dataclass(frozen=True, slots=True)
class WeatherEffects:
    fits: tuple[Fit, ...]
    notes: tuple[str, ...]
    """Sentences on how the file was read, and on how to read the effects."""
