"""Turns the reports of a run that reached Finish into its outcome."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from kubestep.engine.finish import conclusion
from kubestep.engine.finish.closer import Closer
from kubestep.engine.finish.conclusion import LegResult
from kubestep.engine.finish.output import execution_output
from kubestep.run import summaries
from kubestep.run.plan import Outcome, Report, Schedule, ScheduleFile
from kubestep.run.pointer import Pointer
from kubestep.run.spec import RunSpec
from kubestep.store.bucket import RunKeys
from kubestep.store.head import Head

_FORGET_HINT = "To drop the release and leave its objects, run the `forget` action."


class Finisher:
    """Ends a run that leaves no trace in a release's record, such as a plan."""

    def __init__(self, closer: Closer, pointer: Pointer) -> None:
        self.closer, self._pointer = closer, pointer
        self._store, self._request = closer.store, closer.request
        self._keys = RunKeys(pointer.run)
        self._before: Head | None = None

    def end(self) -> Outcome:
        """Publishes the run's outcome, tidies up, and returns the outcome that counts."""
        self._store.prefetch(*map(self._keys.report, range(self._pointer.reports)))
        outcome, is_left = self._conclude()
        is_unrestored = is_left or bool(outcome.unrestored)
        return self.closer.publish(outcome, restore_failed=is_unrestored, tidy=self._sweep)

    def _sweep(self) -> None:
        self.closer.sweep(self._before, self._spec.inherited if self._spec else None)

    def output(self, outcome: Outcome) -> dict[str, Any]:
        """Returns the execution's output."""
        location = f"s3://{self._store.bucket}/{self._keys.outcome}"
        return execution_output(outcome, location) | {"action": self._request.verb}

    def _conclude(self) -> tuple[Outcome, bool]:
        """Returns the outcome, and whether the run has left work that nothing is finishing."""
        return self._outcome(succeeded=not self._forward.causes, left_unfinished=False), False

    def unrecorded(self, error: Exception) -> Outcome:
        """Returns the failure to answer with when the store would not take the commit."""
        causes = list(self._pointer.causes.values())
        if str(error) not in causes:
            causes.append(f"The run could not be recorded. {error}")
        aftermath = "Once the store works again, the next request or `reconcile` mends the release."
        if not self._pointer.deadline:
            is_locked = self._before is not None and self._before.is_locked_by(self._pointer.run)
            aftermath = f"Nothing was changed. {aftermath}" if is_locked else "Nothing was changed."
        outcome = self.closer.outcome(succeeded=False, causes=causes, aftermath=aftermath)
        return self.closer.publish(
            outcome, restore_failed=self._pointer.plan > 0 or self._pointer.reports > 0
        )

    @cached_property
    def _spec(self) -> RunSpec | None:
        """None if Begin failed, or found nothing to do."""
        return self._store.find(self._keys.spec, RunSpec) if self._pointer.deadline else None

    @cached_property
    def _reports(self) -> list[Report]:
        found = (
            self._store.find(self._keys.report(n), Report) for n in range(self._pointer.reports)
        )
        return list(filter(None, found))

    @cached_property
    def _forward(self) -> LegResult:
        return LegResult.of("forward", self._pointer, self._reports)

    @cached_property
    def _back(self) -> LegResult | None:
        is_turned = self._pointer.leg == "back"
        return LegResult.of("back", self._pointer, self._reports) if is_turned else None

    @property
    def _restoring(self) -> LegResult | None:
        """The leg that went to the current revision, if any: a restore, or `reconcile`."""
        return (self._back or self._forward) if self._is_restore() else None

    def _schedules(self) -> Iterator[Schedule]:
        keys = map(self._keys.schedule, range(self._pointer.plan + 1))
        return (file.schedule for key in keys if (file := self._store.find(key, ScheduleFile)))

    def _is_restore(self) -> bool:
        spec = self._spec
        return spec is not None and spec.legs[self._pointer.leg].rights.direction == "converge"

    def _outcome(self, *, succeeded: bool, left_unfinished: bool) -> Outcome:
        forward, back, spec = self._forward, self._back, self._spec
        outcome = self.closer.outcome(succeeded=succeeded)
        outcome.results = forward.results + forward.failures
        outcome.graph = next((report.graph for report in self._reports if report.graph), [])
        outcome.hooks = next((report.hooks for report in self._reports if report.hooks), {})
        notes = [note for report in self._reports for note in report.warnings]
        if (caller := self._request.caller) and caller.status_error:
            outcome.warnings.append(caller.status_error)
        if succeeded:
            outcome.warnings += [*forward.causes, *summaries.warnings_of(forward.results), *notes]
            outcome.warnings += [self._pointer.note] if self._pointer.note else []
            return outcome
        outcome.causes = forward.causes
        outcome.aftermath = conclusion.aftermath(spec, back, left_unfinished=left_unfinished)
        if self._request.action == "delete" and (spec or self._request.caller):
            outcome.warnings.append(_FORGET_HINT)
        if back:
            outcome.restored, outcome.unrestored = back.results + back.failures, back.causes
        if self._restoring:
            outcome.warnings += summaries.warnings_of(self._restoring.results)
        if left_unfinished:
            outcome.unrestored += self._never_reached
        return outcome

    @cached_property
    def _never_reached(self) -> list[str]:
        """A restore that was cut short, or never began, has no result for these."""
        restoring = self._restoring
        if restoring and not restoring.stopped:
            return []
        written = {identity for schedule in self._schedules() for identity in schedule.written}
        reached = restoring.results + restoring.failures if restoring else []
        rest = written - {result.identity for result in reached}
        return [f"{identity}: the restore did not get to it." for identity in sorted(rest)]
