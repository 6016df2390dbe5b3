"""Ends a run, for Finish, the watchdog and Trigger alike.

One swap of the head commits the run, frees its lock and fixes its outcome for good. Whoever comes
second repeats that outcome.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from kubestep import settings
from kubestep.engine.finish.events import announce_end
from kubestep.engine.harness.telemetry import count, logger
from kubestep.engine.requests import cloudformation
from kubestep.engine.requests.rollbacks import note_request, stack_action
from kubestep.inputs.request import Request
from kubestep.model.errors import KubestepError, TransientError
from kubestep.model.stored import Document
from kubestep.run import summaries
from kubestep.run.plan import Outcome
from kubestep.store.bucket import RunKeys, Store, release_folder, together
from kubestep.store.head import Ended, Head

_REASON_IN_HISTORY = 600


@dataclass
class Closer:
    """Records, publishes and tidies up after one run."""

    store: Store
    request: Request
    run: str
    execution: str

    @property
    def is_recorded(self) -> bool:
        """True if the run has a place in a release's history. A plan has none."""
        return self.request.action != "plan" and self.request.names_a_release

    def outcome(self, **fields: object) -> Outcome:
        """Returns an outcome of this run with these fields."""
        request = self.request
        known = {"run": self.run, "execution": self.execution, "action": request.action}
        release = {"cluster": request.cluster, "release": request.release_name}
        return Outcome.model_validate(known | release | fields)

    def record(self, head: Head, outcome: Outcome, before: Head | None = None) -> None:
        """Adds the run to the head and frees its lock, as the last edit of the swap.

        `before` is the head without what the run has committed.
        """
        request = self.request
        is_unknown = not (head.revisions or head.runs or head.lock or head.unfinished)
        # A mistyped name leaves no release behind. But a dead apply's Begin may still be running.
        may_yet_lock = outcome.answered_by == "Watchdog" and request.action == "apply"
        if request.caller is None and is_unknown and not may_yet_lock:
            return
        if request.yields and outcome.succeeded and not head.is_locked_by(self.run):
            return
        if not outcome.succeeded:
            note_request(request, head)
        if head.is_locked_by(self.run):
            head.lock = None
        reason = summaries.summary(outcome.model_copy(update={"execution": ""}), _REASON_IN_HISTORY)
        (head.mends if request.yields else head.runs).append(
            Ended(
                run=self.run,
                execution=self.execution,
                action=request.action,
                by_cloudformation=request.caller is not None,
                started_at=request.received_at,
                ended_at=time.time(),
                succeeded=outcome.succeeded,
                revision=outcome.revision,
                reason=reason,
                stack_action=stack_action(request, before or head),
                by=request.by,
            )
        )
        head.trim(settings.revisions_kept())

    def as_recorded(self, head: Head, outcome: Outcome | None = None) -> Outcome:
        """Returns the outcome of a run that an earlier try, or the watchdog, has ended."""
        ended = head.ended(self.run)
        assert ended is not None
        if outcome is None or outcome.succeeded != ended.succeeded:
            outcome = self.outcome(
                succeeded=ended.succeeded, causes=[] if ended.succeeded else [ended.reason]
            )
        outcome.revision = ended.revision
        self.add_outputs(head, outcome)
        return outcome

    def add_outputs(self, head: Head, outcome: Outcome) -> None:
        """Adds the outputs that the template declared, whatever was rolled back by hand since."""
        caller, sent = self.request.caller, head.sent
        is_as_sent = caller and sent and sent.digest == caller.properties_digest
        if outcome.succeeded and (
            source := sent if is_as_sent else head.revision(outcome.revision)
        ):
            outcome.outputs = source.outputs

    def publish(
        self, outcome: Outcome, *, restore_failed: bool, tidy: Callable[[], None] = lambda: None
    ) -> Outcome:
        """Stores the outcome unless one is there, and returns the one that counts.

        `tidy` is called once it is stored, while it is being announced.
        """
        is_plan, jobs = self.request.action == "plan", [tidy]
        try:
            stored = self.store.write_once(RunKeys(self.run).outcome, outcome, expires=is_plan)
        except (TransientError, KubestepError) as error:
            logger.warning("The outcome could not be stored", cause=str(error))
            stored = outcome
        if stored == outcome:
            log = logger.info if outcome.succeeded else logger.error
            log("Outcome", succeeded=outcome.succeeded, summary=summaries.summary(outcome, 20_000))
            if not is_plan:
                jobs.append(partial(announce_end, self.request, outcome))
                jobs.append(partial(self._keep_as_sent, outcome))
                metric = "RunSucceeded" if outcome.succeeded else "RunFailed"
                count(metric, *(["RestoreFailed"] if restore_failed else []))
        together(*jobs)
        return stored

    def _keep_as_sent(self, outcome: Outcome) -> None:
        """Copies the request for those who plan, without the address that answers the stack."""
        if outcome.succeeded and (caller := self.request.caller):
            unaddressed = caller.model_copy(update={"response_url": ""})
            with suppress(TransientError, KubestepError):
                copy = self.request.model_copy(update={"caller": unaddressed})
                self.store.write(RunKeys(self.run).sent, copy)

    def answer_once(self, outcome: Outcome) -> None:
        """Answers for a function whose event may come twice, even if the store is down."""
        answered = RunKeys(self.run).answered
        with suppress(TransientError, KubestepError):
            if self.request.caller is None or self.store.find(answered, Document):
                return
        cloudformation.answer(self.request, outcome)
        with suppress(TransientError, KubestepError):
            self.store.write(answered, Document())

    def sweep(self, before: Head | None = None, inherited: str | None = None) -> None:
        """Deletes what the head no longer refers to. A failure only leaves files behind."""
        with suppress(TransientError, KubestepError):
            keys, request = RunKeys(self.run), self.request
            # No history lists a check, or a mend that yielded, and they come every hour.
            is_unlisted = request.yields and not self.store.head(request.release).ended(self.run)
            folders = [keys.folder if is_unlisted else keys.work]
            folders += [f"{release_folder(request.release)}revisions/"] if self.is_recorded else []
            listed = together(*(partial(set[str], self.store.keys(each)) for each in folders))
            doomed = set[str]().union(*listed)
            if self.is_recorded:
                doomed = self._unreferenced(doomed | ({inherited} if inherited else set()), before)
            self.store.delete(sorted(doomed))

    def _unreferenced(self, files: set[str], before: Head | None) -> set[str]:
        # Read after the listing: whoever wrote a listed file has committed it, holds the lock, or
        # never will commit it.
        head = self.store.head(self.request.release)
        if head.is_locked_by(self.run):
            return set()
        if head.ended(self.run):
            files = {key for key in files if not key.startswith(RunKeys(self.run).logs)}
        for ended in (*before.runs, *before.mends) if before else ():
            if not head.ended(ended.run):
                files |= set(self.store.keys(RunKeys(ended.run).folder))
        if head.lock:
            files = {key for key in files if not key.endswith(f"-{head.lock.run}.json.gz")}
        files -= {chart.key for each in head.revisions if (chart := each.settings.chart)}
        files -= {each.sources for each in head.revisions}
        return files - {record.key for record in (*head.revisions, head.unfinished) if record}
