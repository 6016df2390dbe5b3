"""Turns a run that reached Finish into a revision, or into a failure, and an outcome.

The revision's file is written first, and counts only once the head names it. So Finish can die at
any point and be run again.
"""

import time
from functools import cached_property, partial
from typing import NamedTuple

from kubestep.engine.finish import conclusion
from kubestep.engine.finish.finisher import Finisher
from kubestep.engine.finish.written import inherited_sources, store_sources
from kubestep.engine.requests.rollbacks import (
    continues_a_rollback,
    deletes_an_ended_release,
    sent_again,
)
from kubestep.inputs.request import Caller
from kubestep.run.modes import Mode
from kubestep.run.plan import Outcome
from kubestep.run.spec import RunSpec
from kubestep.store.bucket import chart_key, head_key, revision_key, together
from kubestep.store.head import SUPERSEDED, Head, Revision, Sent
from kubestep.store.journal import Place
from kubestep.store.record import Record


class _Amended(NamedTuple):
    key: str
    digest: str


def _makes_a_revision(spec: RunSpec) -> bool:
    return spec.legs["forward"].rights.direction in ("forward", "undo")


class Committer(Finisher):
    """Ends a run that may have written, by one swap of its release's head."""

    def _conclude(self) -> tuple[Outcome, bool]:
        if self._pointer.deadline:
            self._store.prefetch(self._keys.intent(self._pointer.plan))
        self._store.prefetch(head_key(self._request.release))
        revision, amended, _ = self._revision, self._amended, self._sources
        head, outcome = self._store.change_head(
            self._request.release, lambda head: self._close(head, revision, amended)
        )
        return outcome, head.is_left_by(self._pointer.run) and not head.lock

    @cached_property
    def _revision(self) -> Revision | None:
        """Written before the swap, which then makes it current. None if the base will do."""
        spec, forward = self._spec, self._forward
        if spec is None or not _makes_a_revision(spec) or forward.stopped or forward.failures:
            return None
        intent = self._store.read(self._keys.intent(self._pointer.plan), Record)
        record = conclusion.revision_from(intent, forward)
        revision = Revision(
            number=spec.number,
            key=revision_key(spec.release, spec.number, self._pointer.run),
            run=self._pointer.run,
            action=spec.action,
            stack_id=spec.stack_id,
            committed_at=time.time(),
            objects=len(record.entries),
            digest=record.digest(),
            settings=record.settings,
            outputs=forward.outputs,
            addons=record.addon_versions(),
        )
        if spec.base and not forward.wrote and revision.has_content_of(spec.base):
            return None
        writes = [partial(self._store.write, revision.key, record)]
        if (chart := record.settings.chart) and chart.key == chart_key(spec.release, revision.run):
            writes.append(partial(self._store.copy, self._keys.chart, chart.key))
        together(*writes)
        return revision

    @cached_property
    def _sources(self) -> str:
        """Written before the swap too. They may be new even where the objects are the same."""
        spec = self._spec
        if spec is None or not _makes_a_revision(spec) or not self._has_succeeded():
            return ""
        return store_sources(self._store, self._request, spec, self._pointer.run)

    @cached_property
    def _amended(self) -> _Amended | None:
        """A copy of the restored revision that knows what the restore has found and left."""
        spec, last_leg = self._spec, self._back or self._forward
        if not (spec and spec.base and self._leaves_nothing_to_undo(spec)):
            return None
        intent = self._store.find(self._keys.intent(self._pointer.plan), Record)
        base = self._store.find(spec.base.key, Record, Place(spec.base.number))
        if not (intent and base and (record := conclusion.as_restored(base, intent, last_leg))):
            return None
        key = revision_key(spec.release, spec.base.number, self._pointer.run)
        self._store.write(key, record)
        return _Amended(key, record.digest())

    def _close(self, head: Head, revision: Revision | None, amended: _Amended | None) -> Outcome:
        run, spec = self._pointer.run, self._spec
        holds_lock = head.is_locked_by(run)
        succeeded = self._has_succeeded() and (
            holds_lock or spec is None or head.ended(run) is not None
        )
        if head.ended(run):
            outcome = self._outcome(succeeded=succeeded, left_unfinished=head.is_left_by(run))
            return self.closer.as_recorded(head, outcome)
        self._before = head.model_copy(deep=True)
        head.draining.pop(run, None)
        if spec and holds_lock and (succeeded or self._leaves_nothing_to_undo(spec)):
            head.unfinished = None
        if holds_lock and self._is_restore() and head.committed:
            if amended:
                head.committed.key, head.committed.digest = amended
            head.refresh_outputs((self._back or self._forward).outputs)
        if spec and succeeded:
            self._commit(head, spec, revision)
        elif succeeded and continues_a_rollback(self._request, head):
            # Nothing was left to roll back, but the stack is back at its earlier properties.
            head.sent, head.sent_before = sent_again(self._request, head), None
        elif succeeded and deletes_an_ended_release(self._request, head):
            head.sent = head.sent_before = None
        outcome = self._outcome(succeeded=succeeded, left_unfinished=head.is_left_by(run))
        if spec and not holds_lock:
            outcome.causes = outcome.causes or [SUPERSEDED]
            outcome.aftermath, outcome.unrestored = (
                "That request takes over what this one left.",
                [],
            )
        outcome.revision = head.current
        self.closer.add_outputs(head, outcome)
        self.closer.record(head, outcome, self._before)
        return outcome

    def _leaves_nothing_to_undo(self, spec: RunSpec) -> bool:
        last_leg = self._back or self._forward
        if last_leg.stopped or not self._is_restore():
            return False
        if last_leg.is_complete:
            return True
        # Drift that `reconcile` could not mend is still only drift, unless it deleted something.
        is_reconcile = self._back is None and spec.inherited is None
        return is_reconcile and not any(
            wave.replacements for schedule in self._schedules() for wave in schedule.waves
        )

    def _has_succeeded(self) -> bool:
        if self._request.action == "forget" and self._spec:
            return True
        if self._request.caller and self._is_restore() and self._back is None:
            # A stack must not be stuck in its rollback because the old revision is unhealthy.
            return self._forward.is_complete
        return not self._forward.stopped and not self._forward.failures

    def _commit(self, head: Head, spec: RunSpec, revision: Revision | None) -> None:
        caller = self._request.caller
        if revision:
            head.revisions.append(revision)
            head.current = revision.number
        # Undoing a failed Update on a new cluster runs no install hook, so it is no rebuild.
        head.needs_rebuild &= spec.legs["forward"].mode == Mode.RESTORE
        if _makes_a_revision(spec) and head.committed:
            head.committed.sources = self._sources or inherited_sources(head, spec)
        if spec.legs["forward"].rights.direction == "remove":
            head.current = None
        if caller is None or self._is_restore():
            return
        if caller.request_type == "Delete":
            # What is left is the retained resource that the undone Create had found.
            head.sent = head.sent_before = None
            head.retained = head.committed is not None
        else:
            head.note_sent(self._sent(head, spec, caller))

    def _sent(self, head: Head, spec: RunSpec, caller: Caller) -> Sent:
        assert head.committed is not None
        base = spec.base.number if spec.base else 0
        is_new = caller.request_type == "Create" or head.retained
        earlier = None if is_new else head.sent
        return Sent(
            digest=caller.properties_digest,
            old_digest=caller.old_properties_digest,
            revision=head.committed.number,
            outputs=head.committed.outputs,
            base=base,
            files=spec.files,
            physical_id=caller.physical_id,
            issued_at=self._request.issued_at,
            was_rollback=spec.legs["forward"].rights.undoes,
            create_base=earlier.before_create if earlier else base,
        )
