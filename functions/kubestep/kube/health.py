"""Gathers the evidence that readiness is judged on.

The model decides, and says what else it needs to see. What the role may not read is done without,
so a narrow role gets a less exact verdict and no error.
"""

import threading
import time
from dataclasses import replace
from datetime import UTC, datetime

from kubestep.kube.client.conditional import with_metadata
from kubestep.kube.client.discovery import Discovery
from kubestep.kube.client.failures import ForbiddenError
from kubestep.kube.client.reader import Reader
from kubestep.kube.writer import Writer
from kubestep.model import readiness
from kubestep.model.fields import adaptations
from kubestep.model.objects import kinds
from kubestep.model.objects.annotations import FAIL, WAIT
from kubestep.model.objects.identity import Identity, Object, annotations_of
from kubestep.model.objects.resources import Resource
from kubestep.model.readiness import Query, Verdict
from kubestep.model.readiness.post_mortem import is_on_last_try
from kubestep.run.driver import Address
from kubestep.run.plan import Check

# An object is cheap to read, and says itself when it is ready. Lists of pods and Events are not.
_EVIDENCE_SECONDS = 0.5
# Reading a large CRD slows the server that is establishing it.
_NEW_CRD_SECONDS = 3
# A wait that is given up has to say what it was for.
_LAST_LOOKS_SECONDS = 3


def check_for(declared: Object) -> Check | None:
    """Return what Verify is to wait for, or None if the object is ready once it exists."""
    if not readiness.has_readiness(declared):
        return None
    return Check(
        identity=Identity.of(declared),
        api_version=declared["apiVersion"],
        wait_rule=annotations_of(declared).get(WAIT),
        fail_rule=annotations_of(declared).get(FAIL),
        expiry=adaptations.expiry_of(declared),
    )


class Health:
    """Reads an object and its evidence, and has the model judge them."""

    def __init__(
        self, reader: Reader, discovery: Discovery, writer: Writer, waiting_since: float
    ) -> None:
        self._waiting_since = waiting_since
        self._reader, self._discovery, self._writer = reader, discovery, writer
        self._lock = threading.Lock()
        self._definitions: dict[str, list[Object]] = {}
        self._looks: dict[Identity, tuple[float, Verdict]] = {}

    def judge(self, check: Check, began_at: float, deadline: float) -> Verdict:
        """Return the object's verdict. Trouble from before `began_at` is not held against it."""
        if by_discovery := self._of_a_new_crd(check, deadline):
            return by_discovery
        live = self._reader.read(Address(check.identity, check.api_version))
        if live is None:
            return Verdict("ready") if check.expiry else Verdict("failed", "it was deleted.")
        rules = {WAIT: check.wait_rule, FAIL: check.fail_rule}
        if declared := {name: rule for name, rule in rules.items() if rule is not None}:
            live = with_metadata(live, {"annotations": annotations_of(live) | declared})
        resource = self._discovery.require(live["apiVersion"], check.identity)
        now, since = datetime.now(UTC), datetime.fromtimestamp(began_at, UTC)
        until, definition = datetime.fromtimestamp(deadline, UTC), self._definition(resource)
        verdict = readiness.assess(live, definition, now, resource.has_status, since, until)
        if verdict.state == "ready" or not (queries := readiness.evidence_for(live)):
            return verdict
        # A workload that has only just been written has no pods to tell anything yet.
        is_own_workload = check.reference is None and check.identity.group_kind in kinds.WORKLOADS
        first = self._waiting_since if is_own_workload else 0.0, verdict
        looked_at, last = self._looks.get(check.identity, first)
        due_at = min(looked_at + _EVIDENCE_SECONDS, deadline - _LAST_LOOKS_SECONDS)
        if verdict.state == last.state == "waiting" and time.time() < due_at:
            return last
        related = self.answers(queries)
        # What the release merely depends on is someone else's to mend.
        if check.reference is None:
            for pod in readiness.stuck_pods(live, related):
                self._writer.delete(pod, None)
        verdict = readiness.assess(live, related, now, resource.has_status, since, until)
        self._looks[check.identity] = time.time(), verdict
        return replace(verdict, is_last_try=is_on_last_try(live, related))

    def answers(self, queries: list[Query]) -> list[Object]:
        """Return the objects that the queries ask for, as far as the role may read them."""
        return [obj for query in queries for obj in self._answer(query)]

    def _of_a_new_crd(self, check: Check, deadline: float) -> Verdict | None:
        """The server lists its kind once it is established. Only the CRD says why it is not."""
        if not (check.is_new and check.awaits_establishment):
            return None
        if self._discovery.lists(check.identity.name):
            return Verdict("ready")
        waiting = Verdict("waiting", "is not established yet")
        looked_at, _ = self._looks.get(check.identity, (self._waiting_since, waiting))
        if time.time() < min(looked_at + _NEW_CRD_SECONDS, deadline - _LAST_LOOKS_SECONDS):
            return waiting
        self._looks[check.identity] = time.time(), waiting
        return None

    def _definition(self, resource: Resource) -> list[Object]:
        """The kind's CRD, if it has one that the role may read. CRDs are large, so it is kept."""
        if not kinds.is_custom_group(resource.group):
            return []
        name = f"{resource.plural}.{resource.group}"
        with self._lock:
            if name not in self._definitions:
                query = Query(f"{kinds.CRD[0]}/v1", kinds.CRD[1], "", name)
                self._definitions[name] = self._answer(query)
            return self._definitions[name]

    def _answer(self, query: Query) -> list[Object]:
        resource = self._discovery.exactly(query.api_version, query.kind)
        if resource is None:
            return []
        try:
            if query.name:
                return list(filter(None, [self._reader.get(resource, query.namespace, query.name)]))
            selectors = query.label_selector, query.field_selector
            return self._reader.select(resource, query.namespace, *selectors)
        except ForbiddenError:
            return []
