"""The Kubernetes side of the driver protocol.

It only routes: each job has a module of its own beside this one.
"""

from collections.abc import Iterator, Mapping, Sequence

from kubestep.kube import health, pod_logs
from kubestep.kube.additions import additions
from kubestep.kube.client.api import Api
from kubestep.kube.client.discovery import Discovery
from kubestep.kube.client.reader import Reader
from kubestep.kube.contents import Contents
from kubestep.kube.preview import changes, unserved
from kubestep.kube.volumes import Volumes
from kubestep.kube.writer import Writer
from kubestep.model.errors import KubestepError, MissingError, StalePlanError
from kubestep.model.fields.differences import is_within
from kubestep.model.objects.identity import Identity, Object, Reference
from kubestep.model.objects.kinds import CRD, defined_kinds
from kubestep.model.objects.ownership import Ownership
from kubestep.model.readiness import Verdict
from kubestep.model.readiness.post_mortem import Excerpt
from kubestep.run.desired import Desired, Preview
from kubestep.run.driver import Address, Context, Filter
from kubestep.run.plan import Change, Check, FieldChange
from kubestep.store.record import Entry


class KubernetesDriver:
    """Reads and changes the objects of one cluster."""

    def __init__(self, context: Context) -> None:
        self._context = context
        api = Api(context)
        self._discovery = Discovery(api, context.served)
        self._reader = Reader(api, self._discovery)
        self._writer = Writer(api, self._discovery, context.release)
        self._health = health.Health(
            self._reader, self._discovery, self._writer, context.waiting_since
        )

    def refresh(self) -> None:
        """Forgets which kinds the cluster serves, and which Namespaces it lacks."""
        self._discovery.forget()
        self._reader.missing_namespaces.forget()

    def place(
        self, objects: Sequence[Object], namespace: str, known: set[Identity]
    ) -> list[Object]:
        """Returns the objects with a namespace where their kind has one, and else none."""
        scopes: dict[tuple[str, str], bool | None] = {
            kind: crd["spec"].get("scope") == "Namespaced"
            for kind, crd in defined_kinds(objects).items()
        }
        # A kind that was applied before takes no writes only while its CRD is being deleted.
        applied_before = {identity.group_kind for identity in known}
        placed = []
        for obj in objects:
            identity = Identity.of(obj)
            if identity.group_kind not in scopes:
                resource = self._discovery.any_version(obj["apiVersion"], identity.kind)
                if resource and not resource.storable and identity.group_kind not in applied_before:
                    raise KubestepError(
                        f"{identity}: the cluster does not let objects of this kind be applied."
                    )
                scopes[identity.group_kind] = resource.namespaced if resource else None
            namespaced = scopes[identity.group_kind]
            if namespaced is None:
                # A guess, until the kind is served. `preview` starts over if it was wrong.
                namespaced = (
                    bool(identity.namespace) or identity._replace(namespace=namespace) in known
                )
            metadata = {k: v for k, v in obj["metadata"].items() if k != "namespace"}
            home = {"namespace": identity.namespace or namespace} if namespaced else {}
            placed.append(obj | {"metadata": metadata | home})
        return placed

    def read(self, address: Address) -> Object | None:
        """Returns the live object, or None if there is none."""
        live = self._reader.read(address)
        self._writer.conditional.await_lease(live)
        return live

    def survey(self, addresses: Sequence[Address]) -> dict[Identity, Object | None]:
        """Returns the metadata of those objects that are cheaper to list than to get."""
        return self._reader.survey(addresses)

    def complete(self, live: Object) -> Object:
        """Returns the whole of an object that `survey` gave."""
        return self._reader.complete(live)

    def look_up(self, reference: Reference, namespace: str) -> Object | None:
        """Returns the object that a user's reference names, or None."""
        return self._reader.look_up(reference, namespace)

    def preview(self, desired: Desired, live: Object | None) -> Preview:
        """Returns the writes that the object needs, without making them."""
        self._writer.conditional.await_lease(live)
        if instead := unserved.preview(desired, live, self._discovery, self._reader, self._writer):
            return instead
        identity = desired.entry.identity
        resource = self._discovery.require(desired.entry.object["apiVersion"], identity)
        if resource.namespaced != bool(identity.namespace):
            scope = "namespaced" if resource.namespaced else "cluster-scoped"
            if identity.group_kind in defined_kinds(e.object for e in desired.siblings.values()):
                message = f"the cluster still serves its kind as {scope}."
                raise MissingError(message, CRD[1], f"{identity.kind}.{identity.group}")
            raise StalePlanError(f"{identity}: the cluster serves its kind as {scope}.")
        return changes.preview(desired, live, self._reader, self._writer)

    def additions(self, declared: Object, live: Object) -> list[FieldChange]:
        """Returns the fields that people have added by hand."""
        return additions(declared, live, self._reader, self._writer)

    def apply(self, change: Change, entry: Entry, live: Object | None = None) -> Object:
        """Makes a change's writes, and returns at least the object's metadata."""
        return self._writer.carry_out(change, entry, live)

    def let_expire(self, check: Check) -> None:
        """Gives a finished Job the TTL that was held back."""
        address = Address(check.identity, check.api_version)
        live = self._reader.read(address)
        if live and check.expiry and not is_within(check.expiry, live):
            self._writer.merge(live, check.expiry)

    def check_for(self, declared: Object) -> Check | None:
        """Returns what to wait for, or None if there is nothing."""
        return health.check_for(declared)

    def health(self, check: Check) -> Verdict:
        """Returns whether the object is ready, on its way or has failed."""
        return self._health.judge(check, self._context.began_at, self._context.deadline)

    def excerpts(self, check: Check) -> Iterator[Excerpt]:
        """Yields the events and last lines of a workload's failing pods."""
        return pod_logs.excerpts_of(check, self._health, self._context)

    def mark(self, live: Object, ownership: Ownership) -> None:
        """Changes the claims, and nothing else."""
        self._writer.mark(live, ownership)

    def give_back(self, live: Object, entry: Entry, patches: Mapping[str, Object]) -> None:
        """Returns the release's fields to their earlier values."""
        self._writer.give_back(live, entry, patches)

    def objection(self, live: Object, leaving: set[Identity], only: Filter | None) -> str | None:
        """Returns what deleting a Namespace, CRD or volume would lose, or None."""
        return Contents(self._reader, self._discovery, self._context, only).objection(live, leaving)

    def delete(
        self, live: Object, successor: Object | None = None, committed: Entry | None = None
    ) -> None:
        """Starts deleting the object."""
        self._writer.delete(live, successor)

    def deletion_note(self, committed: Entry | None) -> str:
        """Returns nothing, since a delete does only what it says."""
        return ""

    def delete_without_volumes(self, live: Object) -> None:
        """Starts deleting a StatefulSet, and leaves its claims."""
        Volumes(self._reader, self._discovery, self._writer).delete_without(live)
