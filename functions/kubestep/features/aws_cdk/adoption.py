"""Begin's part in bringing a release's record up to date with what aws-cdk's handler has done.

What the resource had before the request becomes a revision of its own. From there the request is
like any other: it prunes against that revision, and is restored to it.
"""

import time
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from kubestep.engine.requests import rollbacks
from kubestep.features.aws_cdk.requests import is_switch
from kubestep.inputs.properties.aws_cdk import HELM_CHART, OBJECT_VALUE
from kubestep.inputs.request import Request
from kubestep.model.errors import KubestepError
from kubestep.model.stored import digest_of
from kubestep.run import summaries
from kubestep.run.modes import Mode
from kubestep.run.spec import Cluster, Leg, RunSpec
from kubestep.store.bucket import RunKeys, Store, release_folder
from kubestep.store.head import Head, Revision, Sent
from kubestep.store.record import Record, Target

if TYPE_CHECKING:
    from kubestep.features.aws_cdk.handover import Adopted

_RECORDED = (
    "kubestep now serves this resource. Nothing was applied, since it is declared as before."
)
_NOT_FOUND = "Nothing was recorded, since the cluster has nothing of this resource."
# A clock of CloudFormation's is compared with one of the cluster's.
_CLOCK_SLACK = 5
_ADOPTION_SECONDS = 300


class Adoption:
    """The adoption for one request. `read` turns the resource's properties into a target."""

    def __init__(
        self, store: Store, request: Request, run: str, read: Callable[[dict[str, object]], Target]
    ) -> None:
        self._store, self._request, self._run, self._read = store, request, run, read
        self._keys, self._old = RunKeys(run), request.old_properties or {}
        self._new = (request.properties or {}) if request.operation == "apply" else {}
        self._companion = request.caller if request.caller and request.caller.only_records else None

    def is_due(self, head: Head) -> bool:
        """True if the cluster has yet to be asked what the resource has."""
        request = self._request
        is_elsewhere = self._old.get("ClusterName") != request.cluster
        if is_elsewhere or request.resource_type == OBJECT_VALUE or self._adopted:
            return False
        if self._companion and head.unfinished:
            return False
        is_forgotten = rollbacks.deletes_an_ended_release(request, head)
        is_needless = is_forgotten or self._goes_back_to_the_unreadable(head)
        return isinstance(self._had, Target) and not is_needless

    def ask(self, head: Head, cluster: Cluster, *, may_write: bool) -> RunSpec:
        """Stores Adopt's request, and returns the terms under which it runs."""
        from kubestep.features.aws_cdk.handover import AdoptionRequest, request_key

        request, caller, had = self._request, self._request.caller, self._had
        assert isinstance(had, Target)
        wanted = self._read(self._new) if self._new else had
        base = head.committed if self._is_on_record(head) else None
        is_undo = caller and caller.is_rolling_back and request.operation == "delete"
        began_at = caller.stack.changed_at if caller and caller.stack and is_undo else None
        is_chart = request.resource_type == HELM_CHART
        asked = AdoptionRequest(
            had=had,
            wanted=[entry.object for entry in wanted.entries] if self._new else [],
            helm_release=str(self._old.get("Release", "")) if is_chart else "",
            is_current=base is not None and self._is_current(head),
            is_delete=request.operation == "delete",
            made_since=began_at - _CLOCK_SLACK if began_at else 0,
            new_settings=wanted.settings if self._only_records(head) else None,
            may_write=may_write,
        )
        self._store.write(request_key(self._keys), asked)
        leg = Leg(mode=Mode.DEPLOY, settings=wanted.settings, adopts=True)
        return RunSpec(
            action=request.action,
            release=request.release,
            stack_id=caller.stack_id if caller else None,
            cluster=cluster,
            role_arn=leg.settings.role_arn,
            base=base,
            number=head.next_number,
            legs={"forward": leg},
            began_at=request.issued_at,
            timeout=min(_ADOPTION_SECONDS, request.time_allowed / 4),
            stop_at=request.stop_at,
        )

    def commit(self, head: Head) -> Head:
        """Makes what Adopt found the current revision, and returns the head."""
        release = self._request.release
        if self._companion and head.construct_path != (path := self._companion.construct_path):
            head = self._store.change_head(release, lambda h: setattr(h, "construct_path", path))[0]
        if self._adopted is None or any(each.run == self._run for each in head.revisions):
            return head
        if not (revision := self._stored(head, f"{release_folder(release)}revisions/")):
            return head

        def change(head: Head) -> None:
            head.check_lock(self._run)
            self._add(head, revision)

        return self._store.change_head(release, change)[0]

    def foresee(self, head: Head) -> Head:
        """Returns the head as `commit` would leave it, and writes only among the run's files."""
        if revision := self._stored(head, self._keys.work):
            self._add(head, revision)
        return head

    def why_nothing_is_applied(self, head: Head) -> str:
        """Returns the note that ends a request for which recording was all, or else ""."""
        if self._goes_back_to_the_unreadable(head):
            return "Nothing was applied, since the Update that is rolled back changed nothing."
        is_unknown = bool(self._old) and not self._new and head.committed is None
        is_record_only = self._companion or self._only_records(head)
        if (is_unknown or is_record_only) and isinstance(self._had, KubestepError):
            cause = summaries.full_stop(summaries.shortened(str(self._had), 600))
            return f"Its objects stay as they are, since kubestep cannot read it. {cause}"
        if self._companion:
            return _RECORDED if head.committed else _NOT_FOUND
        return _RECORDED if self._adopted and self._only_records(head) else ""

    @cached_property
    def _adopted(self) -> "Adopted | None":
        if not self._old:
            return None
        # Slow to load, and a Create adopts nothing.
        from kubestep.features.aws_cdk.handover import Adopted, adopted_key

        return self._store.find(adopted_key(self._keys), Adopted)

    @cached_property
    def _had(self) -> Target | KubestepError:
        """Old properties that cannot be read are mostly those of an Update that failed on them."""
        return self._target_of(self._old)

    def _goes_back_to_the_unreadable(self, head: Head) -> bool:
        """kubestep has refused an Update, and would refuse the properties before it as well."""
        caller, last = self._request.caller, head.last_run_by_cloudformation
        if not (self._old and self._new and caller and caller.is_rolling_back):
            return False
        is_refused = last is not None and not last.succeeded and head.unfinished is None
        return is_refused and isinstance(self._target_of(self._new), KubestepError)

    def _target_of(self, properties: dict[str, object]) -> Target | KubestepError:
        try:
            return self._read(properties)
        except KubestepError as error:
            return error

    def _only_records(self, head: Head) -> bool:
        is_value = self._request.resource_type == OBJECT_VALUE
        return is_switch(self._old, self._new) and not (head.unfinished or is_value)

    def _is_on_record(self, head: Head) -> bool:
        caller, sent = self._request.caller, head.sent
        return caller is None or (sent is not None and sent.physical_id == caller.physical_id)

    def _is_current(self, head: Head) -> bool:
        """kubestep served the last request too: it either succeeded, or failed and was restored."""
        sent, last = head.sent, head.last_run_by_cloudformation
        if sent is None or self._request.caller is None:
            return sent is not None and sent.digest == digest_of(self._old)
        was_restored = rollbacks.undoes_a_failed_update(self._request, head)
        has_failed = last is not None and not last.succeeded
        return sent.digest == digest_of(self._old) or (was_restored and has_failed)

    def _stored(self, head: Head, folder: str) -> Revision | None:
        adopted = self._adopted
        if adopted is None or (record := adopted.record) is None:
            return None
        key, key_of_chart = (f"{folder}adopted{it}-{self._run}.json.gz" for it in ("", "-chart"))
        if adopted.chart and record.settings.chart:
            record.settings.chart.key = key_of_chart
            self._store.write(key_of_chart, adopted.chart)
        self._store.write(key, record)
        return self._revision(record, head.next_number, key)

    def _revision(self, record: Record, number: int, key: str) -> Revision:
        caller = self._request.caller
        return Revision(
            number=number,
            key=key,
            run=self._run,
            action="apply",
            stack_id=caller.stack_id if caller else None,
            committed_at=time.time(),
            objects=len(record.entries),
            digest=record.digest(),
            settings=record.settings,
            addons={},
        )

    def _add(self, head: Head, revision: Revision) -> None:
        """What the other handler did has no journal, so no request is taken for an undo of it."""
        caller = self._request.caller
        if head.revision(revision.number):
            return
        head.revisions.append(revision)
        head.current, head.sent_before, head.retained = revision.number, None, False
        head.sent = Sent(
            digest=digest_of(self._new if self._only_records(head) else self._old),
            revision=revision.number,
            base=0,
            physical_id=caller.physical_id if caller else "",
            issued_at=self._request.issued_at,
        )
