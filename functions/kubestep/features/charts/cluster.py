"""The requests that only a chart needs: for hooks and for Helm's own record.

Neither is part of a release, so these objects are written without claims.
"""

from collections.abc import Iterable
from contextlib import suppress

from kubestep.features.charts.helm_records import HelmRecord, selector
from kubestep.kube.client.api import METADATA
from kubestep.kube.client.conditional import with_metadata
from kubestep.kube.client.failures import AlreadyExistsError, ForbiddenError
from kubestep.kube.client.token import token_for
from kubestep.kube.driver import KubernetesDriver
from kubestep.model.fields.managers import MANAGER
from kubestep.model.objects.identity import Identity, Object
from kubestep.model.objects.kinds import is_custom_group
from kubestep.model.objects.resources import Resource
from kubestep.run.driver import Address
from kubestep.store.chart import DeployedChart

_SECRETS = Resource("v1", "Secret", "secrets", namespaced=True)


class ChartDriver(KubernetesDriver):
    """The Kubernetes driver, with what Render and Hook need besides."""

    def token(self) -> str:
        """Returns a bearer token of the run's role, for helm."""
        return token_for(self._context.cluster, self._context.role_arn)

    def discover(self, api_versions: Iterable[str]) -> None:
        """Has discovery read those of Kubernetes' own API versions ahead of need."""
        for api_version in sorted(api_versions):
            if not is_custom_group(api_version.partition("/")[0]):
                self._discovery.kinds_of(api_version)

    def built_in_kinds(self) -> list[Resource]:
        """Returns those that have been looked up so far."""
        return self._context.served.built_in()

    def find(self, declared: Object) -> Object | None:
        """Returns the live object of a declaration."""
        return self.read(Address.of(declared))

    def find_metadata(self, declared: Object) -> Object | None:
        """Returns at least the metadata of a declaration's live object."""
        return self._reader.read(Address.of(declared), METADATA)

    def write(self, obj: Object, live: Object | None) -> None:
        """Creates the object, or applies it over the one that was read."""
        self._writer.apply(obj, live, MANAGER)

    def amend(self, live: Object, patch: Object) -> None:
        """Sends a merge patch for the object that was read."""
        self._writer.merge(live, patch)

    def validate(self, obj: Object) -> None:
        """Has the server check the object, as if there were none of its name.

        If its Namespace is yet to come and the role may do anything there, it is tried in
        `default`, which has the same schemas.
        """
        with suppress(AlreadyExistsError):
            if self._reader.missing_namespaces.is_all_that_lacks(Identity.of(obj).namespace):
                with suppress(ForbiddenError):
                    self._writer.try_create(with_metadata(obj, {"namespace": "default"}))
                    return
            self._writer.try_create(obj)

    def helm_record(self, chart: DeployedChart, *, is_needed: bool) -> HelmRecord:
        """Returns Helm's record. Unless it `is_needed`, a role that may not read it sees none."""
        try:
            return HelmRecord.of(
                self._reader.select(_SECRETS, chart.namespace, selector(chart.release))
            )
        except ForbiddenError:
            if is_needed:
                raise
            return HelmRecord([])

    def helm_revisions(self, home: str) -> list[Object]:
        """Returns the current revisions of all releases, or else of those in `home`, or none."""
        for namespace in ("", home):
            with suppress(ForbiddenError):
                return self._reader.select(_SECRETS, namespace, "owner=helm,status!=superseded")
        return []
