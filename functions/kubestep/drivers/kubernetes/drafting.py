"""Turns a declaration into the body to apply, in the light of the live object."""

from contextlib import suppress
from dataclasses import dataclass, field

from kubestep.drivers.kubernetes.discovery import Resource
from kubestep.drivers.kubernetes.failures import ForbiddenError
from kubestep.drivers.kubernetes.reading import Reader
from kubestep.drivers.protocol import Wish
from kubestep.model import adaptations, fieldsets, managers
from kubestep.model.annotations import is_patch
from kubestep.model.guards import AWS_AUTH
from kubestep.model.identity import Identity, Object
from kubestep.model.kinds import CLAIM, CRD
from kubestep.model.readiness import has_readiness

_AUTOSCALERS = Resource(
    "autoscaling/v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers", True
)
_PLAIN_DATA = {"ConfigMap", "Secret", "Service", "ServiceAccount", "Role", "RoleBinding"}


@dataclass
class Draft:
    body: Object
    warnings: list[str] = field(default_factory=list)
    autoscaled: bool = False
    left_alone: bool = False
    """The object cannot go back to this declaration, so only its claims are written."""


def plain_body(declared: Object) -> Object:
    body = adaptations.normalized(declared)
    return managers.without_instructions(body) if is_patch(declared) else body


def needs_only_metadata(identity: Identity) -> bool:
    return identity.kind in _PLAIN_DATA and identity != AWS_AUTH


def draft(wish: Wish, live: Object | None, reader: Reader) -> Draft:
    declared, identity = wish.entry.object, wish.entry.identity
    result = Draft(plain_body(declared))
    is_verified = wish.policy.settings.wait and has_readiness(declared) and not is_patch(declared)
    has_expiry = live is not None and adaptations.expires(live)
    if is_verified and adaptations.expires(declared) and not has_expiry:
        result.body = adaptations.without_expiry(result.body)
    if live is None:
        return result
    if identity == AWS_AUTH:
        result.body = adaptations.keeping_mappings(result.body, live, wish.earlier)
    if not is_patch(declared) and _is_autoscaled(wish, result.body, live, reader):
        result.body, result.autoscaled = adaptations.leaving_replicas(result.body, live), True
    _accept_the_irreversible(wish, live, result)
    return result


def _is_autoscaled(wish: Wish, body: Object, live: Object, reader: Reader) -> bool:
    identity, actual = wish.entry.identity, fieldsets.value_at(live, adaptations.REPLICAS)
    if actual is fieldsets.ABSENT or not isinstance(body.get("spec"), dict):
        return False
    if adaptations.is_scaled_by_a_controller(live):
        return True
    if body["spec"].get("replicas", 1) == actual:
        return False
    autoscalers = [
        entry.object
        for sibling, entry in wish.siblings.items()
        if (sibling.kind, sibling.namespace) == (_AUTOSCALERS.kind, identity.namespace)
    ]
    if identity.namespace:
        with suppress(ForbiddenError):
            autoscalers += reader.select(_AUTOSCALERS, identity.namespace)
    # An autoscaler never wakes a workload from zero, so there the declaration has to.
    return actual != 0 and adaptations.autoscales(autoscalers, identity)


def _accept_the_irreversible(wish: Wish, live: Object, result: Draft) -> None:
    """An undo must not fail on these, nor any later update that still says the same."""
    kind, committed = wish.entry.identity.group_kind, wish.committed
    if kind == CLAIM and (larger := adaptations.keeping_size(result.body, live)):
        is_asked_to_shrink = committed and adaptations.keeping_size(result.body, committed.object)
        if wish.policy.undoes or not is_asked_to_shrink:
            result.body = larger[0]
            result.warnings.append(larger[1])
    stranded = adaptations.stranded_versions(result.body, live) if kind == CRD else []
    if stranded and (wish.policy.undoes or wish.is_as_committed):
        result.left_alone = True
        result.warnings.append(
            f"stays upgraded, because its instances may now be stored as {', '.join(stranded)}."
        )
