"""Sends each write on the condition that the object is still as it was read.

The usual condition is the resourceVersion. But a controller that reports its status many times a
second would make that fail for ever. So where only the status has changed, the write is sent again
as a JSON patch that tests everything else. An apply or a delete cannot carry such tests, so a patch
first puts a short lease on the object, which keeps other releases from claiming it meanwhile.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from kubestep.kube.client.api import APPLY, JSON, MERGE, Api
from kubestep.kube.client.failures import InvalidError, NotFoundError
from kubestep.kube.client.reader import is_partial
from kubestep.model.errors import ConflictError
from kubestep.model.fields.managers import MANAGER
from kubestep.model.objects.identity import Object, annotations_of
from kubestep.model.objects.merge_patch import merged
from kubestep.model.objects.ownership import uid_of, version_of
from kubestep.store.head import DRAIN_SECONDS

_LEASE = "kubestep.io/writing"
_JSON_PATCH = "application/json-patch+json"
# No object is ever at this version, so an apply that names it creates the object or conflicts.
_CREATE_ONLY = {"resourceVersion": "1"}
_EDITABLE_METADATA = ("annotations", "labels", "finalizers", "ownerReferences")
_FIXED = ("apiVersion", "kind", "metadata", "status")


def as_read(live: Object | None) -> dict[str, str]:
    """Returns the preconditions for a write to this object, or for creating one."""
    return {"uid": uid_of(live), "resourceVersion": version_of(live)} if live else _CREATE_ONLY


def with_metadata(body: Object, changes: dict[str, Any]) -> Object:
    """Returns a copy of the object with these metadata fields set."""
    return body | {"metadata": body["metadata"] | changes}


class ConditionalWrites:
    """The four kinds of write, for one release. `live` is the object that each was decided on."""

    def __init__(self, api: Api, release: str) -> None:
        self._api, self._release = api, release

    def await_lease(self, live: Object | None) -> None:
        """Raises ConflictError while another release is in the middle of a write to the object."""
        holder, _, until = annotations_of(live or {}).get(_LEASE, "").partition(" ")
        is_valid = until.isdigit() and 0 < int(until) - time.time() < 2 * DRAIN_SECONDS
        if is_valid and holder != self._release:
            raise ConflictError(f"{holder} is writing to it.")

    def apply(
        self,
        path: str,
        body: Object,
        live: Object | None,
        manager: str,
        *,
        dry_run: bool,
        accept: str = JSON,
    ) -> Object:
        """Applies the body, forcing its fields."""
        # An apply refuses unknown fields anyway, and `Strict` would only parse the body again.
        query = {"fieldManager": manager, "force": "true", "fieldValidation": "Ignore"}

        def send(conditions: dict[str, str]) -> Object:
            sent = with_metadata(body, conditions)
            return self._api.send(
                "PATCH", path, sent, APPLY, dry_run=dry_run, accept=accept, **query
            )

        def past_status(now: Object) -> Object:
            # Neither a dry run nor a patch writes claims.
            if dry_run or manager != MANAGER:
                return send({"uid": uid_of(now)})
            with self._leased(path, now):
                send({"uid": uid_of(now)})
            return self._api.get(path)

        return self._first_exactly(path, live, lambda: send(as_read(live)), past_status)

    def put(self, path: str, body: Object, live: Object | None, **query: Any) -> Object:
        """Updates the whole object."""
        sent = with_metadata(body, as_read(live))
        return self._first_exactly(
            path,
            live,
            lambda: self._api.send("PUT", path, sent, JSON, **query),
            lambda now: self._rewrite(path, now, body, **query),
        )

    def merge(self, path: str, patch: Object, live: Object) -> Object:
        """Sends a merge patch."""
        sent = patch | {"metadata": patch.get("metadata", {}) | as_read(live)}
        query: dict[str, Any] = {"dry_run": False, "fieldManager": MANAGER}
        return self._first_exactly(
            path,
            live,
            lambda: self._api.send("PATCH", path, sent, MERGE, **query),
            lambda now: self._rewrite(path, now, merged(now, patch), **query),
        )

    def delete(self, path: str, live: Object, propagation: str) -> None:
        """Starts deleting the object, unless it has gone already."""

        def send(conditions: dict[str, str]) -> Object:
            options = {"preconditions": conditions, "propagationPolicy": propagation}
            return self._api.send("DELETE", path, options, JSON, dry_run=False)

        def past_status(now: Object) -> Object:
            with self._leased(path, now):
                return send({"uid": uid_of(now)})

        with suppress(NotFoundError):
            self._first_exactly(path, live, lambda: send(as_read(live)), past_status)

    def _first_exactly(
        self,
        path: str,
        live: Object | None,
        exactly: Callable[[], Object],
        past_status: Callable[[Object], Object],
    ) -> Object:
        try:
            return exactly()
        except NotFoundError:
            raise
        except ConflictError:
            if live is None or is_partial(live):
                raise
            if _content(now := self._api.get(path)) != _content(live):
                raise
        return past_status(now)

    def _rewrite(self, path: str, now: Object, wanted: Object, **query: Any) -> Object:
        """Makes the object `wanted`, if all but its status is still as `now` has it."""
        before, after = _content(now), _content(wanted)
        patch = [{"op": "test", "path": at, "value": value} for at, value in before.items()]
        if managers := wanted["metadata"].get("managedFields"):
            patch.append({"op": "add", "path": "/metadata/managedFields", "value": managers})
        for at in sorted({*before, *after} - {"/metadata/uid", "/metadata/deletionTimestamp"}):
            if after.get(at) is not None and after[at] != before.get(at):
                patch.append({"op": "add", "path": at, "value": after[at]})
            elif after.get(at) is None and before.get(at) is not None:
                patch.append({"op": "remove", "path": at})
        try:
            return self._api.send("PATCH", path, patch, _JSON_PATCH, **query)
        except InvalidError:
            # The server answers a failed test as it does an invalid object.
            if _content(self._api.get(path)) != before:
                raise ConflictError("It changed while it was being written.") from None
            raise

    @contextmanager
    def _leased(self, path: str, now: Object) -> Iterator[None]:
        lease = {_LEASE: f"{self._release} {int(time.time()) + DRAIN_SECONDS}"}
        leased = merged(now, {"metadata": {"annotations": lease}})
        self._rewrite(path, now, leased, dry_run=False, fieldManager=MANAGER)
        try:
            yield
        finally:
            ending = {"metadata": {"uid": uid_of(now), "annotations": {_LEASE: None}}}
            with suppress(ConflictError):
                self._api.send("PATCH", path, ending, MERGE, dry_run=False, fieldManager=MANAGER)


def _content(obj: Object) -> dict[str, Any]:
    """Returns all that a decision can rest on, by JSON pointer. None stands for what is absent."""
    names = ("uid", "deletionTimestamp", *_EDITABLE_METADATA)
    pointers = {key.replace("~", "~0").replace("/", "~1"): obj[key] for key in obj.keys() - _FIXED}
    return {f"/metadata/{name}": obj["metadata"].get(name) for name in names} | {
        f"/{key}": value for key, value in pointers.items()
    }
