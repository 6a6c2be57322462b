"""What sessions and trainers have in common: a lock, closing, and life after a fork."""

import _signal  # type: ignore[import-not-found]
import os
import signal
import threading
import weakref
from typing import Any, NoReturn, Self

from tarsia import _core
from tarsia.errors import InvalidArgumentError, UnsupportedError

# A cancellation that comes just before a run starts is lost, so closing repeats it.
_SECONDS_BETWEEN_CANCELLATIONS = 0.01


class Worker:
    """Owns a handle whose threads do not survive a fork.

    Threads take turns under `_lock`. The extension stays safe without it, but refuses them.
    """

    _handle: _core.Handle
    _uses_device = False
    _parent_used_device = False

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._is_inherited = False
        self._is_closed = False
        _workers.add(self)

    def close(self) -> None:
        """Frees the memory and the threads, once no other thread is in a call."""
        self._is_closed = True
        self._handle.cancel()
        while not self._lock.acquire(timeout=_SECONDS_BETWEEN_CANCELLATIONS):
            self._handle.cancel()
        try:
            self._handle.close()
        finally:
            self._lock.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"a {type(self).__name__} cannot be pickled or copied, but its model can")

    def _live(self) -> _core.Handle:
        """The handle, which in a forked child is first made anew. The caller holds the lock."""
        if self._is_closed:
            kind = type(self).__name__.lower()
            raise InvalidArgumentError(f"expected an open {kind}, found a closed one")
        if self._is_inherited:
            self._handle = self._successor(self._handle)
            self._is_inherited = False
        return self._handle

    def _successor(self, inherited: _core.Handle) -> _core.Handle:
        raise NotImplementedError


def claim_backends(options: dict[str, Any]) -> None:
    """Comes before anything that may open a device, so that a fork meanwhile knows of it.

    A device's driver has threads too, and in a child would wait for them for ever.
    """
    backends = options.get("backends", "cpu")
    if set(backends.split(",")) <= {"cpu", "reference"}:
        return
    if Worker._parent_used_device:
        raise UnsupportedError(
            f"the backends '{backends}' cannot be used in the fork of a process that has asked for "
            "a device: start workers with 'spawn' or 'forkserver'"
        )
    Worker._uses_device = True


def _enter_child() -> None:
    Worker._parent_used_device = Worker._uses_device
    for worker in _workers:
        worker._lock = threading.RLock()
        worker._is_inherited = True


_workers: weakref.WeakSet[Worker] = weakref.WeakSet()
os.register_at_fork(after_in_child=_enter_child)
# Every run asks for the handler, and signal.getsignal would take microseconds to wrap it.
_core.watch_interrupts(
    threading.main_thread().ident or 0, _signal.getsignal, signal.default_int_handler
)
