"""The only thing that passes between states.

Step Functions keeps it in the execution's history, so it holds nothing secret, and it stays small.
"""

import math
from datetime import UTC, datetime
from typing import Literal

from kubestep.model.stored import Stored
from kubestep.store.head import LegName

StepName = Literal[
    "Begin",
    "Adopt",
    "Render",
    "Diff",
    "Order",
    "DeleteImmutable",
    "Apply",
    "Hook",
    "Verify",
    "Bake",
    "Prune",
    "Restore",
    "Finish",
]

_USUAL_TRANSITION_SECONDS = 3
_LONGEST_WAIT = 15


class Progress(Stored):
    """How far one step has come through its batches."""

    batch: int = 0
    pending: list[int] | None = None
    """The batch's items that are not done. None before its first try."""
    waiting_since: float | None = None
    waiting_for: str = ""


class Pointer(Stored):
    """Says where a run stands, and which step is next."""

    run: str
    cluster: str = ""
    release: str = ""
    next: StepName = "Begin"
    wait: int = 0
    """Seconds to pause before a step that asked for more time runs again."""
    leg: LegName = "forward"
    deadline: float = 0
    stop_at: float = 0
    """When all work has to end, for the answer to be in time."""
    latest_deadline: float = 0
    """How far the deadline may move, to make up for time in which Lambda ran nothing."""
    retry_until: str = ""
    """The same as a timestamp, which the state machine can compare with its clock."""
    handed_over_at: float = 0
    plan: int = 0
    """Counts up whenever the run goes back to Diff."""
    parts: int = 0
    """How many files of decisions Diff has written for this plan."""
    wave: int = 0
    wave_began_at: float = 0
    """Set from the second wave on."""
    progress: Progress = Progress()
    skips: int = 0
    """How often an undo has waited in vain for something of someone else's."""
    reports: int = 0
    causes: dict[LegName, str] = {}
    """Why a leg stopped, where no object's result says it."""
    note: str = ""
    """Why there was nothing to do."""
    stopped: list[LegName] = []
    """The legs that failed before their end."""

    def then(self, step: StepName, **changes: object) -> "Pointer":
        """Returns a pointer to the start of that step."""
        fresh = {"next": step, "wait": 0, "progress": Progress()}
        return self.model_copy(update=fresh | changes)

    def paused(self, progress: Progress, now: float, until: float) -> "Pointer":
        """Returns a pointer to the same step, after a pause that grows with the wait so far."""
        seconds = 0
        if progress.waiting_since is not None:
            backoff = min((now - progress.waiting_since) / 6, _LONGEST_WAIT, until - now)
            seconds = max(1, math.ceil(backoff))
        return self.model_copy(update={"progress": progress, "wait": seconds})

    def handed_over(self, now: float) -> dict[str, object]:
        """Returns the state to pass on to the next step."""
        until = datetime.fromtimestamp(self.latest_deadline, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        return self.model_copy(update={"handed_over_at": now, "retry_until": until}).model_dump()

    def resumed(self, now: float) -> "Pointer":
        """Returns the pointer with its clocks moved on by the time that Lambda kept it waiting."""
        lost = now - self.handed_over_at - self.wait
        if not self.handed_over_at or lost < _USUAL_TRANSITION_SECONDS:
            return self
        since = self.progress.waiting_since
        progress = self.progress.model_copy(update={"waiting_since": since and since + lost})
        deadline = max(self.deadline, min(self.deadline + lost, self.latest_deadline))
        return self.model_copy(update={"deadline": deadline, "progress": progress})

    def replanned(self, **changes: object) -> "Pointer":
        """Returns a pointer back to Diff, for a new plan."""
        return self.then("Diff", plan=self.plan + 1, parts=0, wave=0, **changes)

    def failed(self, cause: str = "", then: StepName = "Restore") -> "Pointer":
        """Returns a pointer that stops this leg, for this cause."""
        told = " ".join(filter(None, [self.causes.get(self.leg), cause]))
        causes = self.causes | ({self.leg: told} if told else {})
        return self.then(then, causes=causes, stopped=[*self.stopped, self.leg])
