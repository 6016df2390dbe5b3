"""The properties that a release has, so that a manifest sent by hand changes nothing else."""

from typing import Any

from pydantic.alias_generators import to_pascal

from kubestep.model.errors import KubestepError
from kubestep.model.head import Head, Revision
from kubestep.model.identity import ADDON_GROUP
from kubestep.model.properties import ADDONS_TYPE
from kubestep.model.record import Record, Settings
from kubestep.model.request import Request
from kubestep.store import RunKeys, Store

_ADDON_PROPERTIES = ("Addons", "Tags", "Fargate", "KubernetesVersion")


def inherited_properties(store: Store, head: Head) -> dict[str, Any]:
    if head.committed:
        return _properties_of(head.committed.settings) | _addons(store, head, head.committed)
    return _properties_of(head.unfinished.settings) if head.unfinished else {}


def last_sent(store: Store, head: Head) -> dict[str, Any]:
    """The properties that CloudFormation last deployed, while the store still has them."""
    if head.sent is None:
        return {}
    runs = [ended.run for ended in head.runs if ended.by_cloudformation and ended.succeeded]
    for run in reversed(runs):
        request = store.find(RunKeys(run).request, Request)
        if request and request.caller and request.caller.properties_digest == head.sent.digest:
            return request.properties or {}
    return {}


def _properties_of(settings: Settings) -> dict[str, Any]:
    changed = settings.model_dump(exclude_defaults=True)
    properties = {to_pascal(name): value for name, value in changed.items()}
    if settings.prune_allowlist is not None:
        properties["PruneAllowlist"] = [f"{k}.{g or 'core'}" for g, k in settings.prune_allowlist]
    if settings.outputs:
        properties["Outputs"] = {
            name: {"Object": source.object, "JsonPath": source.json_path}
            for name, source in settings.outputs.items()
        }
    return properties


def _addons(store: Store, head: Head, current: Revision) -> dict[str, Any]:
    """A revision holds its add-ons as objects. Only the request has them as properties."""
    for revision in reversed(head.revisions):
        if revision.action == "apply" and revision.digest == current.digest:
            request = store.find(RunKeys(revision.run).request, Request)
            if request and request.resource_type == ADDONS_TYPE:
                raise KubestepError(f"{head.release} is a {ADDONS_TYPE}, which takes no manifest.")
            if request and (given := request.properties):
                return {name: given[name] for name in _ADDON_PROPERTIES if name in given}
    if any(
        entry.identity.group == ADDON_GROUP for entry in store.read(current.key, Record).entries
    ):
        raise KubestepError(
            f"{head.release} has add-ons, which -f would remove, and the request that declared "
            "them is no longer stored. Change it through its template."
        )
    return {}
