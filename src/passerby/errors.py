"""The errors that Passerby raises. Each message is one sentence that names the cause and the remedy."""


class PasserbyError(Exception):
    """Root of every error that a user can put right."""


class SiteError(PasserbyError):
    """The site file, or a line given beside it, is wrong."""


class VideoError(PasserbyError):
    """Footage is missing or cannot be read."""


class ModelError(PasserbyError):
    """Weights, a trained detector or a site model are missing, damaged or do not fit the footage."""


class StoreError(PasserbyError):
    """The output folder cannot be read or written."""


class LabelError(PasserbyError):
    """A table, such as labels or weather, cannot be understood."""
