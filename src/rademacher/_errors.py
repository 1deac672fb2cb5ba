"""The errors that a user can act on. The command prints them and exits with status 2."""


class InputError(ValueError):
    """The input cannot be used. The message gives the place and the remedy."""

    __module__ = "rademacher"


class NotCertifiableError(InputError):
    """No theorem covers this input. The message says why, and what would work."""

    __module__ = "rademacher"
