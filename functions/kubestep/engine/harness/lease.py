"""The run's hold on its release's lock.

A newer request may take the lock at any moment. Looking before every write would double the
requests, so one look is good for a short lease, which the newer run waits out.
"""

import threading
import time

from kubestep.engine.harness.run import Run
from kubestep.store.bucket import Store
from kubestep.store.head import LEASE_SECONDS, Head


class Lease:
    """Keeps the release's head at hand, and checks that the lock in it is still the run's."""

    def __init__(self, store: Store, run: Run) -> None:
        self._store, self._run = store, run
        self._mutex = threading.Lock()
        self._head: Head | None = None
        self._ends_at = 0.0

    @property
    def head(self) -> Head:
        """The head as it was last read."""
        self._head = self._head or self._store.head(self._run.spec.release)
        return self._head

    def confirm(self) -> None:
        """Raises SupersededError if the run has lost the lock."""
        with self._mutex:
            if (now := time.time()) > self._ends_at:
                # The first look was asked for as the invocation began.
                asked_at = now if self._ends_at else self._run.invoked_at
                head = self._store.head(self._run.spec.release)
                head.check_lock(self._run.pointer.run, self._run.pointer.leg)
                self._head, self._ends_at = head, asked_at + LEASE_SECONDS


class NoLease(Lease):
    """For a run that holds no lock, since it writes nothing."""

    def confirm(self) -> None:
        """Does nothing."""
