"""What the header of every model file begins with."""

from pydantic import BaseModel


class Versioned(BaseModel):
    """Read this alone first, since the rest of a newer file's header may not be understood."""

    version: int
