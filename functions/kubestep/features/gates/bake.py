"""Watches a deploy's alarms for `BakeSeconds`, one look for each invocation.

Every look covers all the time since the first write. So an outage in the middle costs nothing, and
the last look has to succeed.
"""

import time

from kubestep.engine.harness.reporter import Reporter
from kubestep.engine.harness.run import Run
from kubestep.features.gates.alarms import Alarm, find_alarms
from kubestep.model.errors import KubestepError, TransientError
from kubestep.model.stored import Document
from kubestep.run import summaries
from kubestep.run.pointer import Pointer, Progress
from kubestep.store.bucket import Store

# How long after the bake's end CloudWatch is still tried.
_PATIENCE_SECONDS = 30
_LONGEST_REASON = 400
_BLIND = {
    "ALARM": "Alarm {} was already on before the deploy, and still is.",
    "INSUFFICIENT_DATA": "Alarm {} has too little data to tell anything about this deploy.",
}


class FirstWrite(Document):
    """When a run began to write. A new plan does not move it."""

    at: float


def note_first_write(store: Store, run: Run) -> None:
    """Stores the time from which alarms count against the run."""
    store.write_once(_key_of(run), FirstWrite(at=time.time()))


def bake(store: Store, run: Run, reporter: Reporter) -> Pointer:
    """Looks at the alarms once. Raises if one has gone off, or if that cannot be known."""
    pointer, seconds = run.pointer, run.leg.settings.bake_seconds
    began_at, now = pointer.wave_began_at, time.time()
    ends_at = began_at + seconds
    try:
        alarms = _quiet_alarms(run.leg.settings.alarms, store.read(_key_of(run), FirstWrite).at)
    except TransientError as error:
        give_up_at = min(ends_at + _PATIENCE_SECONDS, pointer.deadline)
        if now >= give_up_at:
            raise KubestepError(
                f"The alarms could not be read to the bake's end: {error}"
            ) from None
        progress = Progress(waiting_since=began_at, waiting_for=f"the alarms to be read: {error}")
        return pointer.paused(progress, time.time(), give_up_at)
    if ends_at > pointer.deadline:
        raise KubestepError(
            f"Too little time was left for a bake of {seconds} s. Raise TimeoutSeconds."
        )
    if now < ends_at:
        told = f"the bake to end: {int(now - began_at)} of {seconds} s, and no alarm has gone off"
        return pointer.paused(Progress(waiting_since=began_at, waiting_for=told), now, ends_at)
    reporter.report.warnings += [
        _BLIND[it.state].format(it.name) for it in alarms if it.state in _BLIND
    ]
    return pointer.then("Verify", wave_began_at=now)


def _quiet_alarms(references: list[str], since: float) -> list[Alarm]:
    alarms = []
    for reference, alarm in find_alarms(references).items():
        if alarm is None:
            raise KubestepError(f"Alarm {reference} was deleted during the deploy.")
        if (reason := alarm.why_it_went_off(since)) is not None:
            told = summaries.shortened(" ".join(reason.split()), _LONGEST_REASON)
            raise KubestepError(f"Alarm {alarm.name} went off: {told or 'it gave no reason'}")
        alarms.append(alarm)
    return alarms


def _key_of(run: Run) -> str:
    return f"{run.keys.work}first-write.json"
