"""An exception for each of the library's statuses."""


class Error(Exception):
    """The base of every error that the library reports."""


class InvalidArgumentError(Error, ValueError):
    """The request is wrong: a name, a shape, a type or an option."""


class InvalidModelError(Error, ValueError):
    """The file is damaged, or contradicts itself."""


class UnsupportedError(Error):
    """The model is valid, but this build cannot run it."""


class OutOfMemoryError(Error, MemoryError):
    """Memory ran out, or a budget cannot be met."""


class SystemCallError(Error, OSError):
    """The operating system refused a file or a thread."""


class InternalError(Error):
    """A self-check failed: a fault in Tarsia."""


class CancelledError(Error):
    """Another thread cancelled the run, or closed its session."""


class DivergedError(Error, ArithmeticError):
    """Training met a value that is not finite."""


_BY_STATUS: dict[int, type[Error]] = {
    1: InvalidArgumentError,
    2: InvalidModelError,
    3: UnsupportedError,
    4: OutOfMemoryError,
    5: SystemCallError,
    6: InternalError,
    7: CancelledError,
    8: DivergedError,
}


def _class_of(status: int) -> type[Error]:
    """For the extension."""
    return _BY_STATUS.get(status, Error)
