"""Finds what would be lost with a Namespace or a CRD.

Kubernetes deletes their contents with them, whoever made those. So they are listed first, and
anything that is staying keeps its container.
"""

import time

from kubestep.kube.client.discovery import Discovery
from kubestep.kube.client.failures import ForbiddenError, NotServedError
from kubestep.kube.client.reader import Reader
from kubestep.model.errors import TransientError
from kubestep.model.objects.annotations import HELM_MARKER
from kubestep.model.objects.identity import Identity, Object
from kubestep.model.objects.kinds import CRD, NAMESPACE
from kubestep.model.objects.ownership import is_terminating, uid_of
from kubestep.model.objects.resources import Resource
from kubestep.ownership import guards
from kubestep.run.driver import Address, Context, Filter


class Contents:
    """Lists and judges what a container holds. With `only`, nothing else counts."""

    def __init__(
        self, reader: Reader, discovery: Discovery, context: Context, only: Filter | None
    ) -> None:
        self._reader, self._discovery, self._only = reader, discovery, only
        self._context = context
        self._fault, self._is_occupied = "", False

    def objection(self, live: Object, leaving: set[Identity]) -> str | None:
        """Returns why deleting the object would lose more than `leaving`, or None.

        Raises TransientError over what cannot be read, until that fault has lasted.
        """
        reason = self._objection(live, leaving)
        if self._fault and not self._is_occupied:
            memo = f"unread-{uid_of(live)}"
            if (since := self._context.recall(memo)) is None:
                self._context.remember(memo, since := str(time.time()))
            if time.time() - float(since) < self._context.patience:
                raise TransientError(f"its contents cannot be read: {self._fault}")
        return reason

    def _objection(self, live: Object, leaving: set[Identity]) -> str | None:
        identity = Identity.of(live)
        leaving = leaving | {identity}
        if identity.group_kind == NAMESPACE:
            resources, unreadable = self._discovery.catalogue()
            self._fault = f"{unreadable[0]} does not answer" if unreadable else ""
            resources = [r for r in resources if r.namespaced and r.deletable]
            return self._judge(resources, identity.name, leaving, unreadable)
        if identity.group_kind == CRD:
            return self._instances(live, leaving)
        return None if self._only else guards.bound_volume(live)

    def _instances(self, crd: Object, leaving: set[Identity]) -> str | None:
        spec, conditions = crd["spec"], crd.get("status", {}).get("conditions") or []
        if not any(c["type"] == "Established" and c["status"] == "True" for c in conditions):
            return None
        # The stored version needs no conversion webhook, which may have been deleted already.
        served = sorted(
            (v for v in spec["versions"] if v["served"]), key=lambda v: not v["storage"]
        )
        if not served:
            return self._judge([], "", leaving, [spec["names"]["kind"]])
        api_version, names = f"{spec['group']}/{served[0]['name']}", spec["names"]
        resource = Resource(
            api_version, names["kind"], names["plural"], spec["scope"] == "Namespaced"
        )
        return self._judge([resource], "", leaving, [])

    def _judge(
        self, resources: list[Resource], namespace: str, leaving: set[Identity], silent: list[str]
    ) -> str | None:
        objects, unreadable = [], list(silent)
        for resource in resources:
            if (resource.group, resource.kind) not in guards.DISPOSABLE_KINDS:
                listed = self._list(resource, namespace)
                objects += [obj for obj in listed or [] if not _is_helm_record(obj)]
                unreadable += [resource.plural] if listed is None else []
        if self._only:
            counted = (obj for obj in objects if self._only(obj) and not is_terminating(obj))
            return guards.holds_other_objects([*map(Identity.of, counted)], [])
        # What has no owner keeps the container, whatever else could not be read.
        self._is_occupied = bool(guards.contents_among(objects, leaving, set()))
        contents = guards.contents_among(objects, leaving, self._owners_elsewhere(objects, leaving))
        return guards.holds_other_objects(contents, unreadable)

    def _list(self, resource: Resource, namespace: str) -> list[Object] | None:
        try:
            return self._reader.metadata(resource, namespace)
        except ForbiddenError:
            return None
        except TransientError as error:
            # If the server itself is in trouble this raises too, and the question is asked again.
            self._discovery.forget()
            self._discovery.catalogue()
            # Its CRD may have been deleted after the catalogue was read, and its instances with it.
            is_unserved = isinstance(error, NotServedError)
            if is_unserved and not self._discovery.exactly(resource.api_version, resource.kind):
                return []
            self._fault = str(error)
            return None

    def _owners_elsewhere(self, objects: list[Object], leaving: set[Identity]) -> set[str]:
        listed = {uid_of(obj) for obj in objects}
        owners = {
            owner["uid"]: (owner, obj["metadata"].get("namespace", ""))
            for obj in objects
            for owner in obj["metadata"].get("ownerReferences") or []
            if owner["uid"] not in listed
        }
        return {uid for uid, where in owners.items() if self._is_staying(*where, leaving)}

    def _is_staying(self, owner: Object, namespace: str, leaving: set[Identity]) -> bool:
        try:
            resource = self._discovery.any_version(owner["apiVersion"], owner["kind"])
            live = resource and self._reader.get(resource, namespace, owner["name"])
        except TransientError as error:
            self._fault = self._fault if isinstance(error, ForbiddenError) else str(error)
            return True
        if not live or uid_of(live) != owner["uid"]:
            return False
        return not is_terminating(live) and Address.of(live).identity not in leaving


def _is_helm_record(obj: Object) -> bool:
    """What kubestep writes there only describes a release, and is deleted after its Namespace."""
    return HELM_MARKER in (obj["metadata"].get("labels") or {})
