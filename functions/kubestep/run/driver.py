"""All that the steps know about where objects live.

Kubernetes and EKS add-ons both implement it, which is how one transaction covers both.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

from kubestep.model.objects.identity import Identity, Object, Reference
from kubestep.model.objects.ownership import Ownership
from kubestep.model.objects.resources import Served
from kubestep.model.readiness import Verdict
from kubestep.model.readiness.post_mortem import Excerpt
from kubestep.run.desired import Desired, Preview
from kubestep.run.plan import Change, Check, FieldChange
from kubestep.run.spec import Cluster
from kubestep.store.record import Entry

# Enough to hide the round trips, and few enough not to crowd the cluster's own controllers out.
PARALLEL_REQUESTS = 16

Filter = Callable[[Object], bool]


class Address(NamedTuple):
    """What it takes to read an object."""

    identity: Identity
    api_version: str

    @classmethod
    def of(cls, obj: Object) -> "Address":
        """Returns the address of a declared or live object."""
        return cls(Identity.of(obj), obj["apiVersion"])


class Context(Protocol):
    """What a driver needs from the run that uses it."""

    @property
    def cluster(self) -> Cluster:
        """The cluster to talk to."""

    @property
    def role_arn(self) -> str:
        """The role to talk as."""

    @property
    def spare_role_arn(self) -> str | None:
        """The role of the undone change, for what `role_arn` may not do."""

    @property
    def release(self) -> str:
        """The release's name."""

    @property
    def began_at(self) -> float:
        """When the run or its latest wave began. Trouble from before may be what it mends."""

    @property
    def waiting_since(self) -> float:
        """When the step began to wait, or else when this invocation began."""

    @property
    def deadline(self) -> float:
        """When this leg gives up waiting."""

    @property
    def plan_id(self) -> str:
        """The same when a step is repeated, and different for every other plan."""

    @property
    def patience(self) -> float:
        """How long a fault has to last before it is taken for a lasting one, in seconds."""

    @property
    def served(self) -> Served:
        """The kinds that have been looked up. Drivers add to them."""

    def seconds_left(self) -> float:
        """Returns how long a request may still take without making the answer late."""

    def confirm_lock(self) -> None:
        """Raises if the run has been superseded. It is called before every write."""

    def conceal(self, values: set[str]) -> None:
        """Keeps secret values that were read from the cluster out of every message."""

    def remember(self, name: str, value: str, *, for_run: bool = False) -> None:
        """Keeps a short note for the later steps of this plan, or of the whole run."""

    def recall(self, name: str, *, for_run: bool = False) -> str | None:
        """Returns a note of this plan or of the run, if there is one."""


class Driver(Protocol):
    """Every write raises ConflictError if the object is no longer as it was read.

    Anything that is still under way raises TransientError, and is asked for again later.
    """

    def refresh(self) -> None:
        """Forgets whatever was cached, before things that had to wait are tried again."""

    def place(
        self, objects: Sequence[Object], namespace: str, known: set[Identity]
    ) -> list[Object]:
        """Returns each object with the namespace that it will really have, or none."""

    def read(self, address: Address) -> Object | None:
        """Returns the live object, or None if there is none."""

    def survey(self, addresses: Sequence[Address]) -> dict[Identity, Object | None]:
        """Reads many at once where that is cheaper. It may leave any out, or give only metadata."""

    def complete(self, live: Object) -> Object:
        """Returns the whole of an object that `survey` gave."""

    def look_up(self, reference: Reference, namespace: str) -> Object | None:
        """Returns the object that a reference names. Raises MissingError for no such kind."""

    def preview(self, desired: Desired, live: Object | None) -> Preview:
        """Returns the writes that the object needs, without making them."""

    def additions(self, declared: Object, live: Object) -> list[FieldChange]:
        """Returns the fields that people have added by hand. The write `remove added` ends them."""

    def apply(self, change: Change, entry: Entry, live: Object | None = None) -> Object:
        """Makes a change's writes, and returns at least the metadata. It was decided on `live`."""

    def let_expire(self, check: Check) -> None:
        """Sends the check's `expiry`."""

    def check_for(self, declared: Object) -> Check | None:
        """Returns what to wait for, or None if there is nothing."""

    def health(self, check: Check) -> Verdict:
        """Returns whether the object is ready, on its way or has failed."""

    def excerpts(self, check: Check) -> Iterator[Excerpt]:
        """Yields the logs and events that may tell why the object failed. They are not scrubbed."""

    def mark(self, live: Object, ownership: Ownership) -> None:
        """Changes the claims, and nothing else."""

    def give_back(self, live: Object, entry: Entry, patches: Mapping[str, Object]) -> None:
        """Returns the release's fields to `entry.found`, or to other releases' `patches`."""

    def objection(self, live: Object, leaving: set[Identity], only: Filter | None) -> str | None:
        """Returns why deleting the object would lose more than the objects in `leaving`.

        With `only`, nothing counts but the contents that it accepts.
        """

    def delete(
        self, live: Object, successor: Object | None = None, committed: Entry | None = None
    ) -> None:
        """Starts deleting.

        `successor` is the declaration that is about to take its place, and `committed` is the
        object in the release's current revision, unless that is being undone.
        """

    def deletion_note(self, committed: Entry | None) -> str:
        """Returns what `delete` would do that its name does not say, if anything."""

    def delete_without_volumes(self, live: Object) -> None:
        """Starts deleting, but leaves the data that the object would take along."""
