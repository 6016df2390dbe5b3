"""Looks at a batch of releases in one function, to learn which need a check of their own.

It decides about each object with a check's own decider, so the two cannot disagree. It only
confirms the last check: whatever is new, or has to be mended, is left to an execution.
"""

import time
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import Literal, NamedTuple

from kubestep.engine import scheduler
from kubestep.engine.decide.decider import Decider
from kubestep.engine.drivers import Drivers
from kubestep.engine.harness.reporter import Reporter
from kubestep.engine.harness.run import Run
from kubestep.engine.requests import choice
from kubestep.features.drift.check import LONGEST_ERROR, DriftCheck, why_no_check
from kubestep.features.drift.round_state import (
    BATCH_SIZE,
    Batch,
    Findings,
    Listed,
    left_to_its_check,
)
from kubestep.inputs.request import Request
from kubestep.model.errors import TransientError
from kubestep.run import summaries
from kubestep.run.plan import Outcome
from kubestep.run.pointer import Pointer
from kubestep.store.bucket import Store, drift_key
from kubestep.store.record import Entry

_PAUSE_SECONDS = 1


class Checker(NamedTuple):
    """The parts of one release's check."""

    decider: Decider
    drivers: Drivers
    reporter: Reporter


class _Unreached(NamedTuple):
    error: str


Wiring = Callable[[Run], Checker]
_Finding = Literal["confirmed", "due", "busy"] | _Unreached


def survey(store: Store, batch: Batch, wire: Wiring) -> Findings:
    """Returns what to do about each release. All are looked at together, so waits overlap."""

    def look(listed: Listed) -> _Finding:
        with left_to_its_check(listed):
            return _look(store, batch, wire, listed)
        return "due"

    findings = Findings()
    with ThreadPoolExecutor(BATCH_SIZE) as pool:
        found = pool.map(look, batch.releases)
    for place, (listed, finding) in enumerate(zip(batch.releases, found, strict=True)):
        if isinstance(finding, _Unreached):
            findings.errors[place] = summaries.shortened(finding.error, LONGEST_ERROR)
        elif finding == "confirmed":
            findings.confirmed.append(place)
        elif finding == "due":
            findings.due.append(listed)
    return findings


def _look(store: Store, batch: Batch, wire: Wiring, listed: Listed) -> _Finding:
    if listed.access is None:
        return "due"
    cluster, head = batch.clusters[listed.access], store.head(listed.key)
    if why_no_check(head, batch.listed_at):
        return "busy"
    if head.unfinished:
        # Judging what an interrupted run has left may take notes in a run's folder.
        return "due"
    head.note_cluster(cluster.created_at)
    asked = {"action": "check", "cluster": listed.cluster, "release": listed.release}
    spec = choice.spec_for(Request.by_hand(asked, batch.listed_at), head, cluster, None)
    run = Run(Pointer(run=f"survey-{uuid.uuid4()}", deadline=spec.stop_at), spec)
    decider, _, reporter = checker = wire(run)
    for entry in chain.from_iterable(decider.layers):
        if run.should_pause():
            return "due"
        if error := _decide(checker, entry, spec.timeout):
            reporter.fail(entry.identity, str(error))
            return _Unreached(summaries.sentence(reporter.report.results[0]))
    for result in scheduler.forecast(scheduler.settled(decider.decisions, run.leg)):
        reporter.note(result)
    outcome = Outcome(run="", execution="", succeeded=True, results=reporter.report.results)
    outcome.warnings = summaries.warnings_of(outcome.results)
    earlier = store.find(drift_key(listed.key), DriftCheck) or DriftCheck()
    is_same = earlier.after(outcome, head, batch.listed_at).says_the_same_as(earlier)
    is_to_mend = listed.mend and earlier.verdict == "mendable"
    return "confirmed" if is_same and not (reporter.has_failures or is_to_mend) else "due"


def _decide(checker: Checker, entry: Entry, seconds: float) -> TransientError | None:
    """Decides about one object, or returns the trouble that has lasted for all of that time."""
    give_up_at = 0.0
    while True:
        try:
            checker.decider.decide(entry)
            return None
        except TransientError as error:
            give_up_at = give_up_at or time.time() + seconds
            if time.time() + _PAUSE_SECONDS > give_up_at:
                return error
        time.sleep(_PAUSE_SECONDS)
        checker.drivers.refresh()
