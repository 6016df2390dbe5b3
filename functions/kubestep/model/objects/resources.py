"""Describes a kind as an API server serves it, and gives the paths of its objects."""

from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import quote

from kubestep.model.objects.kinds import is_custom_group


class Resource(NamedTuple):
    """One kind, as the cluster serves it at one API version."""

    api_version: str
    kind: str
    plural: str
    namespaced: bool
    has_status: bool = False
    deletable: bool = True
    storable: bool = True
    short_names: tuple[str, ...] = ()

    @property
    def group(self) -> str:
        """Returns the API group, which is empty for the core group."""
        return self.api_version.rpartition("/")[0]

    def path(self, namespace: str = "", name: str = "") -> str:
        """Returns the URL path of the named object or, without a name, of the collection."""
        scope = f"/namespaces/{quote(namespace, safe='')}" if namespace and self.namespaced else ""
        item = f"/{quote(name, safe='')}" if name else ""
        return f"{root_of(self.api_version)}{scope}/{self.plural}{item}"


class Served(dict[tuple[str, str], Resource]):
    """The kinds that a cluster was found to serve, by API version and kind."""

    def add(self, kinds: Iterable[Resource]) -> None:
        """Takes in kinds that were looked up earlier."""
        self.update({(each.api_version, each.kind): each for each in kinds})

    def built_in(self) -> list[Resource]:
        """Returns those that no CRD can change."""
        return [each for each in self.values() if not is_custom_group(each.group)]


def root_of(api_version: str) -> str:
    """Returns the URL path that lists the kinds of an API version."""
    return f"/apis/{quote(api_version)}" if "/" in api_version else f"/api/{quote(api_version)}"
