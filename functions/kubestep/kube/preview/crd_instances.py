"""Finds why a CRD cannot go back to an earlier version without loss to its instances."""

from kubestep.kube.client.failures import ForbiddenError
from kubestep.kube.client.reader import Reader
from kubestep.model.fields import adaptations, fieldsets, managers
from kubestep.model.objects import crd_schemas
from kubestep.model.objects.identity import Identity, Object
from kubestep.model.objects.ownership import Ownership
from kubestep.model.objects.resources import Resource


def why_it_stays(body: Object, live: Object, reader: Reader, release: str) -> str | None:
    """Returns the end of the sentence "stays upgraded, because", or None if nothing is lost."""
    if stranded := adaptations.stranded_versions(body, live):
        return f"its instances may now be stored as {', '.join(stranded)}."
    wanted, current = crd_schemas.schemas_of(body), crd_schemas.schemas_of(live)
    if not (wanted and (dropped := crd_schemas.dropped(body, live))):
        return None
    spec, names = live["spec"], live["spec"]["names"]
    for version in (it["name"] for it in spec["versions"] if it["served"] and it["name"] in wanted):
        is_namespaced = spec["scope"] == "Namespaced"
        kind = Resource(f"{spec['group']}/{version}", names["kind"], names["plural"], is_namespaced)
        try:
            instances = reader.select(kind, "")
        except ForbiddenError:
            return f"its instances cannot be read, and may hold {dropped[0]}."
        for instance in instances:
            staying = _without_own_fields(instance, release)
            if lost := crd_schemas.lost_by(staying, wanted[version], current[version]):
                return f"{Identity.of(instance)} holds {lost[0]}, which the earlier version lacks."
    return None


def _without_own_fields(instance: Object, release: str) -> Object:
    """What the release itself declared on an instance goes back with the CRD."""
    if Ownership.of(instance).claims != [release]:
        return instance
    theirs = fieldsets.owned(instance, lambda entry: not managers.named(managers.MANAGER)(entry))
    return fieldsets.graft({}, instance, theirs)
