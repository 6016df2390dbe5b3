"""Every request that changes an object.

Each carries the uid and resourceVersion that it was decided on. So a write is safe to repeat, and
never lands on an object that someone else has changed or claimed since.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from kubestep.kube.client.api import JSON, METADATA, Api
from kubestep.kube.client.conditional import ConditionalWrites, as_read, with_metadata
from kubestep.kube.client.discovery import Discovery
from kubestep.kube.client.failures import InvalidError, VersionGoneError
from kubestep.kube.client.reader import as_partial, is_partial
from kubestep.model import foreign_values
from kubestep.model.errors import ConflictError
from kubestep.model.fields import (
    aws_auth,
    fieldsets,
    managers,
    rewind,
    stale_managers,
)
from kubestep.model.fields.adaptations import plain_body
from kubestep.model.fields.additions import added_by_hand
from kubestep.model.fields.found import Found
from kubestep.model.objects.annotations import is_patch
from kubestep.model.objects.identity import Identity, Object, annotations_of
from kubestep.model.objects.kinds import CRD, is_custom_group, kind_of
from kubestep.model.objects.ownership import Ownership, uid_of
from kubestep.ownership.guards import keeps_its_pods
from kubestep.run.driver import Address
from kubestep.run.plan import Change
from kubestep.store.record import Entry

_RETURNED = "kubestep-returned"
# An empty list would mean "leave the managers as they are".
_NO_MANAGERS: list[Object] = [{}]
_DISOWN_ATTEMPTS = 5


def apply_of(entry: Entry, body: Object) -> dict[str, Any]:
    """Returns the write that applies the body. The declaration itself is not stored again."""
    is_usual = body == plain_body(entry.object)
    return {"verb": "apply"} if is_usual else {"verb": "apply", "body": body}


def returning(owners: list[Object]) -> list[dict[str, Any]]:
    """Returns the write that gives the values which an undo has put back to their managers."""
    return [{"verb": "return", "owners": owners}] if owners else []


def marked(body: Object, entry: Entry) -> Object:
    """Returns the body with the entry's claims in its annotations. A patch has none."""
    if is_patch(entry.object):
        return body
    marks = {name: text for name, text in entry.ownership.marks("").items() if text}
    return with_metadata(body, {"annotations": annotations_of(body) | marks})


class Writer:
    """Sends one release's writes and dry runs."""

    def __init__(self, api: Api, discovery: Discovery, release: str) -> None:
        self._api, self._discovery, self.release = api, discovery, release
        self.conditional = ConditionalWrites(api, release)

    def manager_for(self, entry: Entry) -> str:
        """Returns the field manager: one for all releases, but its own for a patch."""
        return managers.manager_for(entry.object, self.release)

    def carry_out(self, change: Change, entry: Entry, read: Object | None) -> Object:
        """Makes a change's writes in turn, and returns at least the metadata that they leave."""
        manager = self.manager_for(entry)
        creates = change.effect in ("created", "replaced")
        seen = with_metadata(entry.object, {"uid": change.uid, "resourceVersion": change.version})
        live = None if creates else read or as_partial(seen)
        for write in change.writes:
            if write["verb"] == "mark":
                # The claim goes in first, so that no crash leaves a changed object unclaimed.
                assert live is not None
                metadata = {"annotations": entry.ownership.marks(change.uid)}
                live = self.merge(live, {"metadata": metadata | write.get("metadata", {})})
                continue
            if write["verb"] == "remove added":
                assert live is not None
                live = self._remove_added(plain_body(entry.object), live)
                continue
            if write["verb"] == "return":
                assert live is not None
                given = partial(foreign_values.with_owners, manager=manager, owners=write["owners"])
                live = self._set_managers(live, given)
                continue
            if write["verb"] == "yield":
                live = self.apply(write["body"], live, managers.patch_manager(write["release"]))
                continue
            body = marked(write.get("body") or plain_body(entry.object), entry)
            if write["verb"] == "disown":
                assert live is not None and entry.found is not None
                live = self._disown(live, entry.found, manager, body)
                continue
            if write["verb"] == "put":
                live = self.put(body, live, manager)
            else:
                live = self.apply(body, live, manager, is_last=write is change.writes[-1])
        assert live is not None
        return live

    def apply(
        self,
        body: Object,
        live: Object | None,
        manager: str,
        *,
        dry_run: bool = False,
        is_last: bool = False,
    ) -> Object:
        """Applies the body, first repairing field managers of API versions that have gone.

        If it `is_last`, nothing builds on the reply. A CRD, which can be megabytes, then comes back
        as its metadata alone.
        """
        accept = METADATA if is_last and kind_of(body) == CRD else JSON
        try:
            return self.conditional.apply(
                self._path(body), body, live, manager, dry_run=dry_run, accept=accept
            )
        except VersionGoneError as error:
            whole = self._api.get(self._path(body))
            if as_read(whole) != as_read(live):
                raise ConflictError("It changed while it was being read.") from None
            gone = error.api_version or stale_managers.last_applied_at(whole, manager)
            whole = self._repaired(whole, Address.of(whole), gone)
        if dry_run:
            after = stale_managers.as_if_applied(body, whole, manager)
            return self.put(after, whole, manager, dry_run=True, fieldValidation="Strict")
        live = self.merge(whole, {"metadata": {"managedFields": fieldsets.managers_of(whole)}})
        return self.conditional.apply(self._path(body), body, live, manager, dry_run=dry_run)

    def put(
        self,
        body: Object,
        live: Object | None,
        manager: str,
        *,
        dry_run: bool = False,
        **query: str,
    ) -> Object:
        """Updates the whole object."""
        body, query["fieldManager"] = self._repaired(body, Address.of(body)), manager
        return self.conditional.put(self._path(body), body, live, dry_run=dry_run, **query)

    def try_create(self, body: Object) -> Object:
        """Returns what a create would make, by a dry run."""
        path = self._path(body).rpartition("/")[0]
        query = {"fieldManager": managers.MANAGER, "fieldValidation": "Strict"}
        return self._api.send("POST", path, body, JSON, dry_run=True, **query)

    def merge(self, live: Object, patch: Object) -> Object:
        """Sends a merge patch, through any version that is served."""
        identity, version = Address.of(live)
        served = self._discovery.any_version(version, identity.kind)
        resource = served or self._discovery.require(version, identity)
        patch = self._repaired({"metadata": {}} | patch, Address(identity, resource.api_version))
        return self.conditional.merge(resource.path(identity.namespace, identity.name), patch, live)

    def _repaired(self, body: Object, address: Address, gone: str = "") -> Object:
        """The server silently ignores the managers that it is sent, if one of them is stale."""
        identity, entries = address.identity, fieldsets.managers_of(body)
        if not (entries and (gone or is_custom_group(identity.group))):
            return body

        def is_gone(version: str) -> bool:
            return version == gone or not self._discovery.exactly(version, identity.kind)

        entries = stale_managers.repaired(entries, address.api_version, is_gone)
        return with_metadata(body, {"managedFields": entries})

    def mark(self, live: Object, ownership: Ownership) -> None:
        """Changes the claims, and nothing else."""
        marks = ownership.marks(uid_of(live))
        self.merge(live, {"metadata": {"annotations": marks}})

    def give_back(self, live: Object, entry: Entry, patches: Mapping[str, Object]) -> None:
        """Returns the release's fields to the values and the managers that it found."""
        assert entry.found is not None
        manager = self.manager_for(entry)
        if entry.identity == aws_auth.AWS_AUTH:
            owed = [entry.found.object, *patches.values()]
            lists = aws_auth.merged({}, live, [entry.object], owed)
            body = aws_auth.with_lists_of(lists, rewind.rewound(live, entry.found, manager))
            live = self._return(body, live)
        else:
            live = self._yield_to(patches, live, manager)
            try:
                live = self._return(rewind.rewound(live, entry.found, manager), live)
            except InvalidError:
                # What others have set on a container that the release added is nothing without it.
                body = rewind.rewound(live, entry.found, manager, whole_items=True)
                live = self._return(body, live)
        # The object has been given back, and is no longer this release's to insist on.
        with suppress(ConflictError):
            self._disown(live, entry.found, _RETURNED, {})

    def _remove_added(self, body: Object, live: Object) -> Object:
        whole = self._api.get(self._path(body)) if is_partial(live) else live
        if uid_of(whole) != uid_of(live):
            raise ConflictError("It has been made anew.")
        paths = added_by_hand(body, whole)
        return self.put(fieldsets.overlaid(whole, {}, paths), whole, managers.MANAGER)

    def _return(self, body: Object, live: Object) -> Object:
        entries = fieldsets.managers_of(body) or _NO_MANAGERS
        return self.put(with_metadata(body, {"managedFields": entries}), live, _RETURNED)

    def _disown(self, live: Object, found: Found, manager: str, declared: Object) -> Object:
        return self._set_managers(live, lambda obj: rewind.disowned(obj, found, manager, declared))

    def _set_managers(
        self, live: Object, entries_for: Callable[[Object], list[Object] | None]
    ) -> Object:
        """Follows a write, and so races with the status that a controller writes in answer."""
        for _ in range(_DISOWN_ATTEMPTS):
            if (entries := entries_for(live)) is None:
                return live
            metadata = {"managedFields": entries or _NO_MANAGERS}
            with suppress(ConflictError):
                return self.merge(live, {"metadata": metadata})
            again = self._api.get(self._path(live))
            if uid_of(again) != uid_of(live):
                break
            live = again
        raise ConflictError("It keeps changing.")

    def _yield_to(self, patches: Mapping[str, Object], live: Object, manager: str) -> Object:
        """A field that another release patches too goes to that one's value."""
        for release, patch in patches.items():
            held = fieldsets.owned(live, managers.named(manager))
            if held - fieldsets.lacking(body := plain_body(patch), held):
                live = self.apply(body, live, managers.patch_manager(release))
        return live

    def delete(self, live: Object, successor: Object | None) -> None:
        """Starts deleting. A StatefulSet's pods stay if its `successor` will adopt them."""
        # Said outright, since a Job would otherwise orphan its pods.
        orphans = successor is not None and keeps_its_pods(successor, live)
        self.conditional.delete(self._path(live), live, "Orphan" if orphans else "Background")

    def _path(self, obj: Object) -> str:
        identity = Identity.of(obj)
        resource = self._discovery.require(obj["apiVersion"], identity)
        return resource.path(identity.namespace, identity.name)
