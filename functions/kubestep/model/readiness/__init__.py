"""Decides whether an object is ready, still on its way, or will never get there.

It is a pure function of the object and what was read beside it, so every rule is tested without a
cluster. The user's own rules come first, then those of the object's kind.
"""

from collections.abc import Callable, Sequence
from datetime import datetime

from kubestep.model.errors import KubestepError
from kubestep.model.objects import kinds
from kubestep.model.objects.annotations import FAIL, PREFIX, WAIT
from kubestep.model.objects.identity import Object
from kubestep.model.objects.lookup import mappings_at, text_at, texts_at
from kubestep.model.objects.wait_rule import (
    ConditionRule,
    JsonPathRule,
    NoWait,
    WaitRule,
    parse_wait_rule,
)
from kubestep.model.readiness import infrastructure, pods, rules, workloads
from kubestep.model.readiness.evidence import Evidence, Query, evidence_for
from kubestep.model.readiness.rules import with_kind_rules
from kubestep.model.readiness.status import NEVER, cause, is_terminating
from kubestep.model.readiness.verdict import Verdict, failed, ready, waiting
from kubestep.model.readiness.workloads import stuck_pods

__all__ = [
    "Query",
    "Verdict",
    "assess",
    "evidence_for",
    "has_readiness",
    "stuck_pods",
    "with_kind_rules",
]

_Test = ConditionRule | JsonPathRule

_BY_KIND: dict[kinds.GroupKind, Callable[[Object, Evidence], Verdict]] = {
    kinds.API_SERVICE: infrastructure.assess_api_service,
    kinds.CLAIM: infrastructure.assess_claim,
    kinds.CRD: infrastructure.assess_crd,
    kinds.DAEMON_SET: workloads.assess_daemon_set,
    kinds.DEPLOYMENT: workloads.assess_deployment,
    kinds.INGRESS: infrastructure.assess_ingress,
    kinds.JOB: workloads.assess_job,
    kinds.POD: pods.assess_pod,
    kinds.REPLICA_SET: workloads.assess_replica_set,
    kinds.REPLICATION_CONTROLLER: workloads.assess_replica_set,
    kinds.SERVICE: infrastructure.assess_service,
    kinds.STATEFUL_SET: workloads.assess_stateful_set,
}


def has_readiness(obj: Object) -> bool:
    """False for a declared object that is ready as soon as it exists, and needs no polling."""
    try:
        wait, fail = _rule(obj, WAIT), _rule(obj, FAIL)
    except KubestepError:
        # Someone else's object, with a rule that `assess` will name as the fault.
        return True
    if isinstance(wait, NoWait):
        return False
    if wait or isinstance(fail, _Test):
        return True
    kind = kinds.kind_of(obj)
    if kind == kinds.SERVICE:
        return text_at(obj, "spec", "type") == "LoadBalancer"
    return kind in _BY_KIND or kind == kinds.ADDON or kinds.is_custom_group(kind[0])


def assess(
    live: Object,
    related: Sequence[Object] = (),
    now: datetime | None = None,
    expects_status: bool = False,
    since: datetime | None = None,
    deadline: datetime | None = None,
) -> Verdict:
    """Judge a live object. `related` holds the answers to `evidence_for(live)`, or its CRD.

    No grace period ends without `now`. `expects_status` tells that a custom resource has the status
    subresource. `since` is when this attempt began: earlier trouble is not held against it.
    `deadline` is when the run gives up, which a silent controller must not cause.
    """
    try:
        wait, fail = _rule(live, WAIT), _rule(live, FAIL)
    except KubestepError as error:
        return failed(str(error))
    if isinstance(wait, NoWait):
        return ready()
    if is_terminating(live):
        return waiting(_why_it_lingers(live))
    evidence = Evidence(related, now, since or NEVER, deadline)
    is_custom = kinds.is_custom_group(kinds.kind_of(live)[0])
    reads_status = any(
        isinstance(each, _Test) and rules.reads_status(each) for each in (wait, fail)
    )
    if is_custom and reads_status:
        # Slow to load, and most releases have no custom resource.
        from kubestep.model.readiness import custom

        if custom.may_be_stale(live, evidence):
            return waiting(custom.UNREPORTED)
    if isinstance(fail, _Test) and (failure := rules.failure(fail, live)):
        return failed(failure)
    if wait is None:
        verdict = _by_kind(live, evidence, expects_status)
    else:
        verdict = _by_wait_rule(wait, live, evidence)
    is_spared = verdict.state == "failed" and isinstance(fail, NoWait)
    return waiting(verdict.reason) if is_spared else verdict


def _rule(obj: Object, annotation: str) -> WaitRule | None:
    text = text_at(obj, "metadata", "annotations", annotation) or "true"
    try:
        return parse_wait_rule(text, annotation.removeprefix(PREFIX))
    except KubestepError as error:
        raise error.at(annotation) from None


def _by_wait_rule(rule: _Test, live: Object, evidence: Evidence) -> Verdict:
    if not (lack := rules.unmet(rule, live)):
        return ready()
    # A Job that has failed will never meet `condition=Complete`.
    own = _by_kind(live, evidence, False) if kinds.kind_of(live) in _BY_KIND else None
    return own if own and own.state == "failed" else waiting(lack)


def _by_kind(live: Object, evidence: Evidence, expects_status: bool) -> Verdict:
    kind = kinds.kind_of(live)
    if kind in _BY_KIND:
        return _BY_KIND[kind](live, evidence)
    if kinds.is_custom_group(kind[0]):
        from kubestep.model.readiness import custom

        return custom.assess_custom(live, evidence, expects_status)
    return ready()


def _why_it_lingers(live: Object) -> str:
    obstacles = [f"finalizer {name}" for name in texts_at(live, "metadata", "finalizers")]
    if kinds.kind_of(live) == kinds.NAMESPACE:
        conditions = mappings_at(live, "status", "conditions")
        obstacles += [cause(each) for each in conditions if each.get("status") == "True"]
    return "is being deleted" + (f", held up by {'; '.join(obstacles)}" if obstacles else "")
