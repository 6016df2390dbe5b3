"""All that a driver may ask of the run that uses it.

Drivers know nothing of steps or records. They get credentials, the time that is left, and a way to
check the lock before they write.
"""

import time

from kubestep import settings
from kubestep.engine.harness.lease import Lease
from kubestep.engine.harness.run import Run
from kubestep.engine.harness.scrubber import Scrubber
from kubestep.model.objects.resources import Served
from kubestep.model.stored import Document
from kubestep.store.bucket import Store

_LONGEST_SHORT_FAULT = 60.0


class _Memo(Document):
    value: str


class DriverContext:
    """Implements `run.driver.Context`, which describes each member."""

    def __init__(self, store: Store, run: Run, lease: Lease, scrubber: Scrubber) -> None:
        self._store, self._run = store, run
        spec, pointer = run.spec, run.pointer
        self.cluster, self.release = spec.cluster, run.release
        # A login function stands for its own role.
        default = spec.cluster.login_function or settings.deployer_role_arn()
        self.role_arn = spec.role_arn or default
        spare = (spec.undone.role_arn or default) if spec.undone else None
        self.spare_role_arn = None if spare == self.role_arn else spare
        self.began_at = max(spec.began_at, pointer.wave_began_at)
        self.waiting_since = pointer.progress.waiting_since or time.time()
        self.deadline = pointer.deadline
        self.patience = min(_LONGEST_SHORT_FAULT, spec.timeout / 4)
        self.plan_id = f"{pointer.run}/{pointer.plan}"
        self.served = Served()
        self._lease, self._scrubber = lease, scrubber

    def seconds_left(self) -> float:
        """Returns the time until all work has to end."""
        return self._run.spec.stop_at - time.time()

    def confirm_lock(self) -> None:
        """Raises if the run has been superseded."""
        self._lease.confirm()

    def conceal(self, values: set[str]) -> None:
        """Keeps these values out of every message."""
        self._scrubber.conceal(values)

    def remember(self, name: str, value: str, *, for_run: bool = False) -> None:
        """Stores a note for the later steps of this plan, or of the whole run."""
        key = self._run.keys.memo(0 if for_run else self._run.pointer.plan, name)
        self._store.write(key, _Memo(value=value))

    def recall(self, name: str, *, for_run: bool = False) -> str | None:
        """Returns a note of this plan or of the run, if there is one."""
        key = self._run.keys.memo(0 if for_run else self._run.pointer.plan, name)
        memo = self._store.find(key, _Memo)
        return memo.value if memo else None
