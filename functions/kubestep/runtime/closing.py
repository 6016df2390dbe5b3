"""Ends a run: one swap of the head commits it, frees its lock and fixes its outcome for good."""

import time
from contextlib import suppress
from dataclasses import dataclass

from kubestep import settings
from kubestep.model import wording
from kubestep.model.errors import KubestepError, TransientError
from kubestep.model.head import Ended, Head
from kubestep.model.plan import Outcome
from kubestep.model.request import Request
from kubestep.runtime.telemetry import count, logger
from kubestep.store import RunKeys, Store, release_folder

_REASON_IN_HISTORY = 600


@dataclass
class Closing:
    store: Store
    request: Request
    run: str
    execution: str

    @property
    def is_recorded(self) -> bool:
        return self.request.action != "plan" and self.request.names_a_release

    def outcome(self, **fields: object) -> Outcome:
        request = self.request
        known = {"run": self.run, "execution": self.execution, "action": request.action}
        release = {"cluster": request.cluster, "release": request.release_name}
        return Outcome.model_validate(known | release | fields)

    def record(self, head: Head, outcome: Outcome) -> None:
        """The last edit of the swap that ends the run."""
        request = self.request
        is_unknown = not (head.revisions or head.runs or head.lock or head.unfinished)
        if request.caller is None and is_unknown:
            return
        if not outcome.succeeded:
            head.note_request(request)
        if head.is_locked_by(self.run):
            head.lock = None
        reason = wording.summary(outcome.model_copy(update={"execution": ""}), _REASON_IN_HISTORY)
        head.runs.append(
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
            )
        )
        head.trim(settings.revisions_kept())

    def as_recorded(self, head: Head, outcome: Outcome | None = None) -> Outcome:
        """Someone ended the run before: an earlier try of this step, or the other of the two."""
        ended = head.ended(self.run)
        assert ended is not None
        revision = head.revision(ended.revision)
        if outcome is None or outcome.succeeded != ended.succeeded:
            outcome = self.outcome(
                succeeded=ended.succeeded, causes=[] if ended.succeeded else [ended.reason]
            )
        outcome.revision = ended.revision
        outcome.outputs = revision.outputs if revision and ended.succeeded else outcome.outputs
        return outcome

    def publish(self, outcome: Outcome, *, restore_failed: bool) -> Outcome:
        """Store the outcome, unless one is there. CloudFormation hears it even if S3 will not."""
        try:
            stored = self.store.write_once(RunKeys(self.run).outcome, outcome)
        except (TransientError, KubestepError) as error:
            logger.warning("The outcome could not be stored", cause=str(error))
            stored = outcome
        if stored == outcome:
            log = logger.info if outcome.succeeded else logger.error
            log("Outcome", succeeded=outcome.succeeded, summary=wording.summary(outcome, 20_000))
            if self.request.action != "plan":
                ending = "RunSucceeded" if outcome.succeeded else "RunFailed"
                count(ending, *(["RestoreFailed"] if restore_failed else []))
        return stored

    def sweep(self, before: Head | None, head: Head | None, inherited: str | None) -> None:
        """Delete what no head refers to any more. A failure only leaves files behind."""
        keys = RunKeys(self.run)
        with suppress(TransientError, KubestepError):
            doomed = set(self.store.keys(keys.work)) | ({inherited} if inherited else set())
            if before and head:
                doomed |= {revision.key for revision in before.revisions}
                for ended in before.runs:
                    if not head.ended(ended.run):
                        doomed |= set(self.store.keys(RunKeys(ended.run).folder))
                if not (ended_here := head.ended(self.run)) or not ended_here.succeeded:
                    prepared = self.store.keys(f"{release_folder(self.request.release)}revisions/")
                    doomed |= {key for key in prepared if key.endswith(f"-{self.run}.json.gz")}
            if head:
                doomed -= {record.key for record in (*head.revisions, head.unfinished) if record}
            self.store.delete(sorted(doomed))
