"""Ends a drift check or a mend, and keeps the last check true after any other run.

A check stores what it found as the release's last check, and reports new drift. What it saw while
a run was writing proves nothing, so then it stores nothing.
"""

import json
import time
from collections.abc import Iterable
from itertools import accumulate
from typing import Any

from kubestep.engine.finish import events
from kubestep.engine.finish.committer import Committer
from kubestep.engine.finish.finisher import Finisher
from kubestep.engine.finish.output import execution_output
from kubestep.engine.harness.telemetry import logger, measure
from kubestep.features.drift.check import DriftCheck, DriftedObject, Verdict, is_busy_since
from kubestep.features.drift.rounds import drifted_among
from kubestep.model.errors import KubestepError, TransientError
from kubestep.model.fields.adaptations import plain_body
from kubestep.model.fields.differences import FieldChange, leaves_of
from kubestep.model.objects.identity import Object
from kubestep.run.plan import Outcome
from kubestep.run.spec import RunSpec
from kubestep.store.bucket import drift_key
from kubestep.store.record import Record

# Keeps an event far below EventBridge's 256 kB.
_LISTED_BYTES = 50_000
_MOST_FIELDS = 20


class DriftClearingCommitter(Committer):
    """Ends a run, and takes the drift that it has mended out of the last check."""

    def _conclude(self) -> tuple[Outcome, bool]:
        self._store.prefetch(drift_key(self._request.release))
        outcome, is_left = super()._conclude()
        # An undo puts back what the undone change found, drift included.
        if self._spec and self._back is None and not self._spec.legs["forward"].rights.skips:
            try:
                self._clear_mended(self._spec, outcome)
            except (KubestepError, TransientError) as error:
                logger.warning("The last drift check could not be updated", cause=str(error))
        return outcome, is_left

    def _clear_mended(self, spec: RunSpec, outcome: Outcome) -> None:
        check = self._store.find(key := drift_key(spec.release), DriftCheck)
        if not (check and check.objects and outcome.results):
            return
        results = {result.identity: result for result in outcome.results}
        intent = self._store.find(self._keys.intent(self._pointer.plan), Record) or Record()
        entries, removes_added = intent.by_identity(), spec.legs["forward"].removes_added

        def left_of(drifted: DriftedObject) -> DriftedObject | None:
            result, entry = results.get(drifted.identity), entries.get(drifted.identity)
            if result is None or entry is None:
                return drifted
            added = [] if removes_added else _still_added(drifted, entry.object)
            return drifted.after_run(result, added)

        if (left := list(filter(None, map(left_of, check.objects)))) != check.objects:
            self._store.write(key, check.model_copy(update={"objects": left}))
        if not left:
            # The alarm would otherwise hold until the next round.
            drifted = drifted_among(self._store, self._store.releases())
            measure({"ReleasesDrifted": len(drifted)})


def _still_added(drifted: DriftedObject, declared: Object) -> list[FieldChange]:
    """Returns the fields that were added by hand, but for those that are declared by now."""
    leaves = [steps for steps, _ in leaves_of(plain_body(declared))]
    paths = {path for steps in leaves for path in accumulate(steps)}
    return [field for field in drifted.fields if field.is_added and f".{field.path}" not in paths]


class MendCommitter(Committer):
    """Ends a mend."""

    def _leaves_nothing_to_undo(self, spec: RunSpec) -> bool:
        """However far a mend got, it wrote only what the current revision declares."""
        return True


class CheckFinisher(Finisher):
    """Ends a check."""

    def output(self, outcome: Outcome) -> dict[str, Any]:
        """Returns an output without live values, since one set by hand may be a secret."""
        location = f"s3://{self._store.bucket}/{drift_key(self._request.release)}"
        shown = execution_output(outcome.model_copy(update={"results": []}), location)
        names = ("succeeded", "reason", "cluster", "release", "outcome")
        return {name: shown[name] for name in names} | {"action": "check", "drift": outcome.drift}

    def _conclude(self) -> tuple[Outcome, bool]:
        outcome, is_left = super()._conclude()
        outcome.drift = self._record(outcome)
        return outcome, is_left

    def _record(self, outcome: Outcome) -> Verdict:
        """Stores the check, and returns what it means for the round."""
        store, request = self._store, self._request
        head = store.head(request.release)
        has_yielded = outcome.succeeded and self._spec is None
        if has_yielded or head.committed is None or is_busy_since(head, request.received_at):
            return "skipped"
        earlier = store.find(key := drift_key(request.release), DriftCheck) or DriftCheck()
        check = earlier.after(outcome, head, time.time())
        # Sent first, since a Finish that is run again would take the drift for old.
        if check.has_more_than(earlier):
            _announce_drift(outcome, check)
        store.write(key, check)
        logger.info("Checked", drifted=[str(each.identity) for each in check.objects[:100]])
        return check.verdict


def _announce_drift(outcome: Outcome, check: DriftCheck) -> None:
    """Sends the event for a check that has found new drift."""
    detail = {
        "revision": check.revision,
        "object_count": len(check.objects),
        "objects": _as_many_as_fit(map(_described, check.objects)),
    }
    events.send("Drift Detected", outcome, detail)


def _described(drifted: DriftedObject) -> dict[str, Any]:
    fields = [
        {"path": field.path, "manager": field.manager or None, "added": field.is_added}
        for field in drifted.fields[:_MOST_FIELDS]
    ]
    return {"object": str(drifted.identity), "missing": drifted.is_missing, "fields": fields}


def _as_many_as_fit(items: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    room = _LISTED_BYTES
    return [item for item in items if (room := room - len(json.dumps(item))) > 0]
