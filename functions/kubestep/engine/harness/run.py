"""Where one invocation stands in its run: the pointer, the spec and the time that is left.

It is plain data. Whatever reads or writes is a collaborator of its own, passed to what uses it.
"""

import time
from dataclasses import dataclass, field

from kubestep.run.pointer import Pointer
from kubestep.run.spec import Leg, RunSpec
from kubestep.store.bucket import RunKeys

# Leaves the function's 120 s room for the requests that are under way when this runs out.
_WORK_SECONDS = 45


@dataclass(frozen=True)
class Run:
    """One invocation's view of a run."""

    pointer: Pointer
    spec: RunSpec
    invoked_at: float = field(default_factory=time.time)

    @property
    def leg(self) -> Leg:
        """The leg that the run is on."""
        return self.spec.legs[self.pointer.leg]

    @property
    def keys(self) -> RunKeys:
        """The keys of the run's files in the store."""
        return RunKeys(self.pointer.run)

    @property
    def release(self) -> str:
        """The release's name."""
        return self.spec.release.name

    @property
    def base_key(self) -> str | None:
        """The key of the revision that was current when the run began."""
        return self.spec.base.key if self.spec.base else None

    @property
    def intent_key(self) -> str:
        """The key of the current plan's intent."""
        return self.keys.intent(self.pointer.plan)

    def should_pause(self) -> bool:
        """True once the step should hand over, and ask to be called again."""
        return time.time() > min(self.invoked_at + _WORK_SECONDS, self.spec.stop_at)
