"""Finds out which kinds the cluster serves, and at which paths.

Each API group is asked on its own and only when needed, so a broken aggregated API harms nothing
else, and "not served" is always the server's own 404 rather than a gap in a cached list.
"""

import re
import threading
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import quote

from kubestep.kube.client.api import Api
from kubestep.kube.client.failures import NotFoundError, NotServedError
from kubestep.model.errors import ARRIVAL_PATIENCE, KubestepError, MissingError, TransientError
from kubestep.model.objects.identity import Identity, Object, Reference
from kubestep.model.objects.kinds import is_custom_group
from kubestep.model.objects.resources import Resource, Served, root_of

_AGGREGATED = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
_VERSION = re.compile(r"v[0-9]+(?:(?:alpha|beta)[0-9]+)?")


class Catalogue(NamedTuple):
    """Every kind that is served, and the API versions that did not answer."""

    resources: list[Resource]
    silent_groups: list[str]


class Discovery:
    """Looks kinds up in the cluster, and caches the replies. Threads may share it."""

    def __init__(self, api: Api, served: Served) -> None:
        """`served` has the kinds that are known already, and is kept up to date."""
        self._api, self._served = api, served
        self._lock = threading.Lock()
        self._asking: dict[str, threading.Lock] = {}
        self._replies: dict[str, Object | Exception] = {}

    def forget(self) -> None:
        """Drops every failure, all that a CRD can change, and what earlier steps have found."""
        with self._lock:
            self._replies = {
                path: reply for path, reply in self._replies.items() if _is_lasting(path, reply)
            }
            self._served.clear()

    def kinds_of(self, api_version: str) -> list[Object]:
        """Returns the server's list of this API version's resources."""
        return self._cached_get(root_of(api_version)).get("resources") or []

    def exactly(self, api_version: str, kind: str) -> Resource | None:
        """Returns the kind at this API version, or None if it is not served there."""
        key = api_version, kind
        if resource := self._served.get(key):
            return resource
        listed = self.kinds_of(api_version)
        for item in listed:
            if item["kind"] == kind and "/" not in item["name"]:
                has_status = any(other["name"] == f"{item['name']}/status" for other in listed)
                resource = Resource(api_version, kind, item["name"], item["namespaced"], has_status)
                storable = "patch" in (item.get("verbs") or ["patch"])
                return self._served.setdefault(key, resource._replace(storable=storable))
        return None

    def any_version(self, api_version: str, kind: str) -> Resource | None:
        """Returns the kind at this version, or else at another: the objects are the same."""
        if resource := self.exactly(api_version, kind):
            return resource
        group = api_version.rpartition("/")[0]
        versions = self._cached_get(f"/apis/{quote(group)}").get("versions", []) if group else []
        candidates = [version["groupVersion"] for version in versions] if group else ["v1"]
        return next(filter(None, (self.exactly(version, kind) for version in candidates)), None)

    def require(self, api_version: str, identity: Identity) -> Resource:
        """Returns the kind at this version, or raises: MissingError if a CRD may yet bring it."""
        if resource := self.exactly(api_version, identity.kind):
            return resource
        other = self.any_version(api_version, identity.kind)
        message = f"the cluster serves no {identity.kind} in {api_version}."
        if other:
            message += f" It serves {other.api_version}."
        # No CRD can bring a built-in kind, so waiting would not help.
        if not is_custom_group(identity.group):
            raise KubestepError(f"{message} Check its apiVersion and kind.")
        raise MissingError(
            f"{message} Check its apiVersion and kind, or install its CustomResourceDefinition.",
            "CustomResourceDefinition",
            f"{identity.kind}.{identity.group}",
        )

    def named(self, reference: Reference) -> Resource | None:
        """Returns the resource that a reference names as kubectl would, built-in ones first."""
        name, resources = reference.kind.lower(), self.catalogue().resources
        version, dot, group = (reference.group or "").partition(".")
        in_group = [it for it in resources if reference.group in (None, it.group)]
        if not in_group and dot and _VERSION.fullmatch(version):
            named = self.named(reference._replace(group=group))
            return named and self.exactly(f"{group}/{version}".removeprefix("/"), named.kind)
        # A group may be shortened to its first labels, as in `ingress.networking`.
        in_group = in_group or [
            it for it in resources if it.group.startswith(f"{reference.group}.")
        ]
        matches = [it for it in in_group if name in (it.kind.lower(), it.plural)]
        matches = matches or [it for it in in_group if name in it.short_names]
        built_in = [match for match in matches if not is_custom_group(match.group)]
        if len(matches) > 1 and not built_in:
            kinds = " or ".join(f"{match.kind}.{match.group}" for match in matches)
            raise KubestepError(f"{reference} is ambiguous. Write its kind as {kinds}.")
        return next(iter(built_in or matches), None)

    def lists(self, crd_name: str) -> bool:
        """True if the resource of this CRD is served, and takes writes."""
        plural, _, name = crd_name.partition(".")
        return any(
            item["resource"] == plural and "create" in item.get("verbs", ())
            for group in self._cached_get("/apis", _AGGREGATED).get("items", [])
            if group["metadata"].get("name") == name
            for version in group["versions"]
            for item in version.get("resources", [])
        )

    def catalogue(self) -> Catalogue:
        """Returns every kind once, at its preferred version."""
        resources: dict[tuple[str, str], Resource] = {}
        silent = []
        for root in ("/api", "/apis"):
            for group in self._cached_get(root, _AGGREGATED).get("items", []):
                name = group["metadata"].get("name", "")
                for version in group["versions"]:
                    api_version = f"{name}/{version['version']}".removeprefix("/")
                    if version.get("freshness") == "Stale":
                        silent.append(api_version)
                    for resource in _aggregated(api_version, version):
                        resources.setdefault((name, resource.kind), resource)
        if not resources:
            raise KubestepError("The cluster has no aggregated discovery: it needs 1.30 or newer.")
        return Catalogue(list(resources.values()), silent)

    def _cached_get(self, path: str, accept: str = "application/json") -> Object:
        """Returns the cached reply for a discovery path, which is empty if that is not served.

        Failures are kept too, or every object would wait in turn for the same dead endpoint.
        """
        with self._asking.setdefault(path, threading.Lock()):
            if (reply := self._replies.get(path)) is None:
                try:
                    reply = self._get(path, accept)
                except Exception as error:
                    reply = error
                with self._lock:
                    self._replies[path] = reply
        if isinstance(reply, Exception):
            raise reply
        return reply

    def _get(self, path: str, accept: str) -> Object:
        """Returns a discovery path's reply, which is empty if the path is not served.

        A server that is starting up answers 404 too, so its list of groups has to agree.
        """
        with suppress(NotServedError, NotFoundError):
            return self._api.get(path, accept)
        listed = {"/api", "/api/v1", "/apis"}
        for group in [] if path in listed else self._api.get("/apis")["groups"]:
            versions = [version["groupVersion"] for version in group["versions"]]
            listed |= {f"/apis/{name}" for name in (group["name"], *versions)}
        if path not in listed:
            return {}
        with suppress(NotServedError, NotFoundError):
            return self._api.get(path, accept)
        raise TransientError(f"The cluster lists {path}, but does not serve it.", ARRIVAL_PATIENCE)


def _is_lasting(path: str, reply: Object | Exception) -> bool:
    """True for the kinds of one of Kubernetes' own API versions."""
    if isinstance(reply, Exception) or not reply.get("resources"):
        return False
    return not is_custom_group(path.split("/")[-2])


def _aggregated(api_version: str, version: Object) -> list[Resource]:
    return [
        Resource(
            api_version,
            item["responseKind"]["kind"],
            item["resource"],
            item["scope"] == "Namespaced",
            any(sub["subresource"] == "status" for sub in item.get("subresources", [])),
            {"list", "delete"} <= set(item.get("verbs") or []),
            short_names=(item.get("singularResource", ""), *(item.get("shortNames") or ())),
        )
        for item in version.get("resources", [])
        if (item.get("responseKind") or {}).get("kind")
    ]
