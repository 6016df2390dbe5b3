"""The record of a release's last drift check, and when a check or a mend has to stand back.

The record is a file of its own, so a check never writes to the head, on which deploys depend.
"""

from typing import Literal

from kubestep.inputs.request import LONGEST_SERVICE_TIMEOUT
from kubestep.model.fields.differences import FieldChange
from kubestep.model.objects.identity import Identity
from kubestep.model.stored import Document, Stored
from kubestep.ownership.hot_fixes import IGNORED
from kubestep.run import summaries
from kubestep.run.plan import Outcome, Result
from kubestep.store.head import Head

NEW_CLUSTER = "The cluster was made anew: `kubestep reconcile --all` rebuilds it."
LONGEST_ERROR = 600

Verdict = Literal["none", "found", "mendable", "skipped"]
"""What a check's execution tells the round."""


class DriftedObject(Stored):
    """One object that is not as its revision declares it."""

    identity: Identity
    is_missing: bool = False
    is_mendable: bool = False
    reason: str = ""
    fields: list[FieldChange] = []
    """`old` is the live value, and `new` the one that `reconcile` would leave."""

    @classmethod
    def of(cls, result: Result) -> "DriftedObject":
        """Returns the drift that a check's result for the object shows."""
        is_only_added = result.fields and all(field.is_added for field in result.fields)
        is_missing = result.effect == "created"
        return cls(
            identity=result.identity,
            is_missing=is_missing,
            is_mendable=not (result.falls_short or is_only_added),
            reason=result.reason if result.falls_short or not is_missing else "",
            fields=result.fields,
        )

    def after_run(self, result: Result, additions: list[FieldChange]) -> "DriftedObject | None":
        """Returns what is left of the drift after a run that has left these fields added."""
        is_stuck = result.warnings and self.reason not in ("", NEW_CLUSTER) and not self.is_mendable
        if result.effect == "failed" or result.falls_short or is_stuck:
            return self
        if result.effect in ("configured", "unchanged") and additions:
            return DriftedObject(identity=self.identity, fields=additions)
        return None

    @property
    def places(self) -> set[tuple[Identity, str]]:
        """Each place that has drifted, by which new drift is told from old."""
        return {(self.identity, path) for path in [it.path for it in self.fields] or [""]}


class DriftCheck(Document):
    """What the last check that succeeded found, and why any later one failed."""

    run: str = ""
    """The last run that checked, or tried to."""
    tried_at: float = 0
    error: str = ""
    checked_at: float | None = None
    revision: int | None = None
    objects: list[DriftedObject] = []
    ignored: list[Identity] = []
    warnings: list[str] = []

    def after(self, outcome: Outcome, head: Head, now: float) -> "DriftCheck":
        """Returns the record after one more check."""
        if not outcome.succeeded:
            return self.failed(outcome.run, " ".join(outcome.causes[:1]), now)
        # What an interrupted run has left would be let go of, and `status` tells of that.
        drifted = (it for it in outcome.results if it.effect in ("created", "configured"))
        of_objects = tuple(f"{result.identity}: " for result in outcome.results if result.warnings)
        return DriftCheck(
            run=outcome.run,
            tried_at=now,
            checked_at=now,
            revision=head.current,
            objects=list(map(DriftedObject.of, drifted)),
            ignored=[result.identity for result in outcome.results if result.reason == IGNORED],
            warnings=[it for it in outcome.warnings if not it.startswith(of_objects)],
        )

    def failed(self, run: str, error: str, now: float) -> "DriftCheck":
        """Returns the record after a check that failed, which hides no drift that was known."""
        error = summaries.shortened(error, LONGEST_ERROR)
        return self.model_copy(update={"run": run, "tried_at": now, "error": error})

    def confirmed(self, run: str, head: Head, now: float) -> "DriftCheck":
        """Returns the record after a check that found the same again."""
        times = {"tried_at": now, "checked_at": now}
        return self.model_copy(update={"run": run, "error": "", "revision": head.current, **times})

    def says_the_same_as(self, other: "DriftCheck") -> bool:
        """True if both found the same, whenever that was."""
        names = ("objects", "ignored", "warnings")
        return all(getattr(self, name) == getattr(other, name) for name in names)

    def has_more_than(self, earlier: "DriftCheck") -> bool:
        """True if something has drifted that had not at the earlier check."""
        known = {place for each in earlier.objects for place in each.places}
        return any(not each.places <= known for each in self.objects)

    @property
    def verdict(self) -> Verdict:
        """Whether there is drift, and whether a mend would do anything about it."""
        if any(each.is_mendable for each in self.objects):
            return "mendable"
        return "found" if self.objects else "none"


def is_busy_since(head: Head, moment: float) -> bool:
    """True if a run may have been writing at any time since. No run outlasts the longest lock."""
    is_held = head.lock is not None and moment - head.lock.since < LONGEST_SERVICE_TIMEOUT
    return is_held or any(ended.ended_at > moment for ended in (*head.runs, *head.mends))


def why_no_check(head: Head, since: float) -> str:
    """Returns why a check does nothing this time, or "" if it may go ahead."""
    if is_busy_since(head, since):
        return "Nothing was checked, since a run is in progress."
    return _has_ended(head)


def why_no_mend(head: Head, now: float) -> str:
    """Returns why a mend does nothing this time, or "" if it may go ahead."""
    if head.lock or head.still_writing(now):
        return "Nothing was mended, since a run is in progress."
    if head.needs_rebuild:
        return f"Nothing was mended. {NEW_CLUSTER}"
    if head.unfinished:
        return "Nothing was mended, since a run was interrupted. Use `reconcile`."
    return _has_ended(head)


def _has_ended(head: Head) -> str:
    has_ended = head.committed is None and (head.runs or head.revisions)
    return "Nothing was done, since the release has no revision." if has_ended else ""
