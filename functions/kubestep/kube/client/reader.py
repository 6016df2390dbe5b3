"""Reads objects from the cluster.

Where many of one kind are wanted, it lists their metadata, which is cheaper than a GET for each.
Such an object is marked as partial until it is read whole.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

from kubestep.kube.client.api import JSON, Api
from kubestep.kube.client.discovery import Discovery
from kubestep.kube.client.failures import NotFoundError
from kubestep.kube.client.namespaces import MissingNamespaces
from kubestep.model.errors import ConflictError, KubestepError, MissingError, TransientError
from kubestep.model.objects.identity import Identity, Object, Reference
from kubestep.model.objects.kinds import CRD, NAMESPACE, is_custom_group
from kubestep.model.objects.ownership import version_of
from kubestep.model.objects.resources import Resource
from kubestep.run.driver import Address

_METADATA = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
_PARTIAL = "kubestep.io/only-metadata"
_PAGE = 2000
# One listed item costs about a twentieth of a GET, so past these a list is no longer a saving.
_FEWEST_WORTH_LISTING = 10
_LISTED_PER_WANTED = 10


def as_partial(obj: Object) -> Object:
    """Returns the object, marked as one of which only the metadata is known."""
    return obj | {_PARTIAL: True}


def is_partial(live: Object) -> bool:
    """True if the object came from a list, and has only its metadata."""
    return _PARTIAL in live


class Reader:
    """Gets and lists objects, and finds their paths through discovery."""

    def __init__(self, api: Api, discovery: Discovery) -> None:
        self._api, self._discovery = api, discovery
        self.missing_namespaces = MissingNamespaces(api)

    def read(self, address: Address, accept: str = JSON) -> Object | None:
        """Returns the object at any served version, or None if it or its kind does not exist."""
        identity = address.identity
        resource = self._discovery.any_version(address.api_version, identity.kind)
        if resource is None or resource.namespaced != bool(identity.namespace):
            return None
        live = self.get(resource, identity.namespace, identity.name, accept)
        if identity.group_kind == NAMESPACE:
            self.missing_namespaces.note(identity.name, exists=live is not None)
        return live

    def get(
        self, resource: Resource, namespace: str, name: str, accept: str = JSON
    ) -> Object | None:
        """Returns the object of this resource and name, or None if it does not exist."""
        try:
            return self._api.get(resource.path(namespace, name), accept)
        except NotFoundError:
            return None

    def look_up(self, reference: Reference, namespace: str) -> Object | None:
        """Returns the object that a reference names, or None. An unknown kind is a MissingError."""
        if (resource := self._discovery.named(reference)) is None:
            message = f"the cluster serves no kind {reference.kind}"
            raise MissingError(message, CRD[1], reference.kind)
        return self.get(resource, reference.namespace or namespace, reference.name)

    def complete(self, live: Object) -> Object:
        """Returns the whole of a partial object, or raises ConflictError if it has changed."""
        if not is_partial(live):
            return live
        whole = self.read(Address.of(live))
        if whole is None or version_of(whole) != version_of(live):
            raise ConflictError("It changed while it was being read.")
        return whole

    def survey(self, addresses: Sequence[Address]) -> dict[Identity, Object | None]:
        """Returns the metadata of the objects that are worth listing, with None for absent ones.

        An object that is left out of the result has to be read on its own.
        """
        groups: dict[tuple[str, str, str], list[Identity]] = defaultdict(list)
        seen: dict[Identity, Object | None] = {}
        for identity, api_version in addresses:
            if self.missing_namespaces.is_all_that_lacks(identity.namespace):
                seen[identity] = None
            else:
                groups[api_version, identity.kind, identity.namespace].append(identity)
        for (api_version, kind, namespace), wanted in groups.items():
            # Whatever stops a list, above all the role's rights, leaves them to be read singly.
            with suppress(TransientError, KubestepError):
                if len(wanted) >= _FEWEST_WORTH_LISTING:
                    resource = self._discovery.exactly(api_version, kind)
                    if resource and resource.namespaced == bool(namespace):
                        seen |= self._list_wanted(resource, namespace, wanted)
        return seen

    def _list_wanted(
        self, resource: Resource, namespace: str, wanted: list[Identity]
    ) -> dict[Identity, Object | None]:
        most = _LISTED_PER_WANTED * len(wanted)
        listed: dict[str, Object] = {}
        # A custom resource changes with its CRD, and its metadata does not show that.
        is_whole = is_custom_group(wanted[0].group)
        accept = JSON if is_whole else _METADATA
        for page, more in self._pages(resource, namespace, accept, limit=min(most, _PAGE)):
            listed |= {it["metadata"]["name"]: it if is_whole else as_partial(it) for it in page}
            if more and len(listed) >= most:
                return {each: listed[each.name] for each in wanted if each.name in listed}
        return {each: listed.get(each.name) for each in wanted}

    def metadata(self, resource: Resource, namespace: str = "") -> list[Object]:
        """Returns the metadata of all of a resource's objects, in one namespace or in all."""
        pages = self._pages(resource, namespace, _METADATA, limit=_PAGE)
        return [item for page, _ in pages for item in page]

    def select(
        self, resource: Resource, namespace: str, labels: str = "", fields: str = ""
    ) -> list[Object]:
        """Returns the whole objects that match a label selector and a field selector."""
        selectors = {"labelSelector": labels, "fieldSelector": fields}
        pages = self._pages(resource, namespace, JSON, limit=_PAGE, **selectors)
        return [item for page, _ in pages for item in page]

    def _pages(
        self, resource: Resource, namespace: str, accept: str, **query: object
    ) -> Iterator[tuple[list[Object], bool]]:
        # Listed items do not say their own kind.
        typed = {"apiVersion": resource.api_version, "kind": resource.kind}
        while True:
            reply = self._api.get(resource.path(namespace), accept, **query)
            query["continue"] = reply["metadata"].get("continue")
            yield [item | typed for item in reply.get("items") or []], bool(query["continue"])
            if not query["continue"]:
                return
