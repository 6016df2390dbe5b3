"""Reads the properties that a release already has.

`kubestep apply` starts from these, so that a manifest sent by hand changes nothing else.
"""

from contextlib import suppress
from typing import Any

from pydantic.alias_generators import to_pascal

from kubestep.inputs.properties.types import ADDONS_TYPE
from kubestep.inputs.request import Request
from kubestep.inputs.written import ADDON_PROPERTIES, Sources
from kubestep.model.errors import KubestepError
from kubestep.model.objects.identity import ADDON_GROUP
from kubestep.store.bucket import RunKeys, Store
from kubestep.store.head import Head, Revision
from kubestep.store.record import Record, Settings


def inherited_properties(store: Store, head: Head) -> dict[str, Any]:
    """Returns the release's settings and add-ons as a resource's properties."""
    if head.committed is None:
        return properties_of(head.unfinished.settings) if head.unfinished else {}
    return properties_of(head.committed.settings) | _addon_properties(store, head)


def last_sent(store: Store, head: Head) -> dict[str, Any]:
    """Returns the properties that CloudFormation last deployed, while the store has them."""
    request = last_request(store, head)
    return (request and request.properties) or {}


def last_request(store: Store, head: Head) -> Request | None:
    """Returns the request that CloudFormation last deployed, while the store has it."""
    for ended in reversed(head.runs):
        if head.sent and ended.by_cloudformation and ended.succeeded:
            request = _request_of(store, RunKeys(ended.run))
            if request and request.caller and request.caller.properties_digest == head.sent.digest:
                return request
    return None


def _request_of(store: Store, keys: RunKeys) -> Request | None:
    """The role for plans may read only the copy, which an earlier kubestep did not make."""
    with suppress(KubestepError):
        if copy := store.find(keys.sent, Request):
            return copy
    return store.find(keys.request, Request)


def properties_of(settings: Settings) -> dict[str, Any]:
    """Returns the properties that give these settings."""
    changed = settings.model_dump(exclude_defaults=True, exclude={"chart"})
    properties = {to_pascal(name): value for name, value in changed.items()}
    if settings.prune_allowlist is not None:
        properties["PruneAllowlist"] = [f"{k}.{g or 'core'}" for g, k in settings.prune_allowlist]
    if not settings.alarms:
        properties.pop("BakeSeconds", None)
    if settings.outputs:
        properties["Outputs"] = {
            name: {"Object": source.object, "JsonPath": source.json_path}
            for name, source in settings.outputs.items()
        }
    return properties


def _addon_properties(store: Store, head: Head) -> dict[str, Any]:
    """A revision holds its add-ons as objects. Its sources or a request have the properties."""
    if not (addons := _addons_in(store, head.committed)):
        return {}
    key = head.committed and head.committed.sources
    if key and (sources := store.find(key, Sources)) and sources.addons:
        return sources.addons
    request, sent = (
        last_request(store, head),
        head.revision(head.sent.revision) if head.sent else None,
    )
    if request and request.resource_type == ADDONS_TYPE:
        raise KubestepError(f"{head.release} is a {ADDONS_TYPE}, which takes no manifest or chart.")
    if request is None or request.properties is None or _addons_in(store, sent) != addons:
        raise KubestepError(
            f"{head.release} has add-ons, which this would remove or change, since the request "
            "that declared them is not stored. Change it through its template."
        )
    return {name: it for name, it in request.properties.items() if name in ADDON_PROPERTIES}


def _addons_in(store: Store, revision: Revision | None) -> set[str]:
    if revision is None or revision.addons == {}:  # The role for plans may read no revision.
        return set()
    entries = store.read(revision.key, Record).entries
    return {entry.digest for entry in entries if entry.identity.group == ADDON_GROUP}
