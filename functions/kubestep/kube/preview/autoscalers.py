"""Whether a workload's replica count is an autoscaler's to set, rather than the manifest's.

Applying the manifest's count would scale a busy workload down at every deploy.
"""

from contextlib import suppress
from typing import NamedTuple

from kubestep.kube.client.failures import ForbiddenError
from kubestep.kube.client.reader import Reader
from kubestep.model.fields import adaptations, fieldsets
from kubestep.model.objects.identity import Identity, Object
from kubestep.model.objects.ownership import Ownership
from kubestep.model.objects.resources import Resource
from kubestep.ownership import guards
from kubestep.run.desired import Desired

_AUTOSCALERS = Resource(
    "autoscaling/v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers", True
)


class Autoscaling(NamedTuple):
    """Whether the live count stays, and what to tell the user."""

    is_on: bool
    warnings: tuple[str, ...] = ()


def autoscaling(
    desired: Desired, body: Object, live: Object, reader: Reader, release: str
) -> Autoscaling:
    """Returns whether something else scales the workload, and will go on doing so."""
    actual = fieldsets.value_at(live, adaptations.REPLICAS)
    if actual is fieldsets.ABSENT or not isinstance(body.get("spec"), dict):
        return Autoscaling(False)
    scaler, wanted = adaptations.scaling_controller(live), body["spec"].get("replicas")
    if not scaler and actual == (1 if wanted is None else wanted):
        return Autoscaling(False)
    if autoscalers := _autoscalers(desired, reader):
        stays = not all(_is_being_pruned(each, desired, release) for each in autoscalers)
        # An autoscaler never wakes a workload from zero, so there the declaration has to.
        return Autoscaling(stays and (bool(scaler) or actual != 0))
    if not scaler or wanted in (None, actual):
        return Autoscaling(bool(scaler))
    warning = (
        f"stays at {actual} replicas rather than {wanted}, because {scaler} scaled it. "
        "If nothing scales it any more, set the count once with `kubectl scale`."
    )
    return Autoscaling(True, (warning,))


def _autoscalers(desired: Desired, reader: Reader) -> list[Object]:
    workload = desired.entry.identity
    autoscalers = [
        entry.object
        for sibling, entry in desired.siblings.items()
        if (sibling.kind, sibling.namespace) == (_AUTOSCALERS.kind, workload.namespace)
    ]
    if workload.namespace:
        with suppress(ForbiddenError):
            listed = reader.select(_AUTOSCALERS, workload.namespace)
            autoscalers += [each for each in listed if Identity.of(each) not in desired.siblings]
    return [each for each in autoscalers if adaptations.autoscales(each, workload)]


def _is_being_pruned(autoscaler: Object, desired: Desired, release: str) -> bool:
    identity, marks, leg = Identity.of(autoscaler), Ownership.of(autoscaler), desired.leg
    is_ours_alone = marks.claims == [release] and (
        marks.origin == "created" or leg.settings.take_ownership
    )
    is_guarded = guards.marked_to_keep(autoscaler, autoscaler) or guards.pruning_is_off(
        identity, leg
    )
    return identity not in desired.siblings and is_ours_alone and not is_guarded
