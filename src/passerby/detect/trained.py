"""A trained model as a file: arrays and a JSON header in safetensors, which runs no code when it is read."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import BaseModel
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from passerby.boxes import Array
from passerby.errors import ModelError
from passerby.files import write_whole

VERSION = 1
_KEY = "passerby-trained"


class _Version(BaseModel):
    version: int


class _Header(_Version):
    method: str
    options: dict[str, Any]
    report: dict[str, Any]


@dataclass(frozen=True)
class Trained:
    method: str
    """The trainer that made it, such as "snow"."""
    arrays: dict[str, Array]
    options: dict[str, Any] = field(default_factory=dict)
    """How it was trained."""
    report: dict[str, Any] = field(default_factory=dict)
    """How it did on the examples that were held back."""

    def save(self, path: Path) -> None:
        header = _Header(version=VERSION, method=self.method, options=self.options, report=self.report)
        arrays = {name: np.ascontiguousarray(values) for name, values in self.arrays.items()}
        write_whole(path, save(arrays, {_KEY: header.model_dump_json()}))

    @classmethod
    def load(cls, path: Path) -> Self:
        if not path.is_file():
            raise ModelError(f"There is no model file at {path}; check the path.")
        try:
            with safe_open(path, "np") as file:
                text, arrays = file.metadata()[_KEY], {name: file.get_tensor(name) for name in list(file.keys())}
            if _Version.model_validate_json(text).version > VERSION:
                raise ModelError(f"{path} was made by a newer Passerby: upgrade to use it.")
            header = _Header.model_validate_json(text)
        except (SafetensorError, OSError, KeyError, TypeError, ValueError) as error:
            raise ModelError(f"{path} is damaged, or was not made by `passerby train`; train it again.") from error
        return cls(header.method, arrays, header.options, header.report)
