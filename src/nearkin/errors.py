"""The errors and warnings that nearkin raises on purpose."""


class NearkinError(ValueError):
    """Bad input or settings. The message says what is wrong, where, and what to do."""


class TieError(NearkinError):
    """A tie was met under `ties="error"` or `vote_ties="error"`."""


class ModelFileError(NearkinError):
    """A model file is cut short, damaged, or from a newer release."""


class NearkinWarning(UserWarning):
    """Something about the data that deserves a look, though an answer was given."""
