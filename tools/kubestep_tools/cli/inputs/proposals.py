"""Turns a command's arguments into a proposal: something to plan or to run.

The same proposal is planned and then run, so what the user confirms is what is deployed.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from kubestep.engine.requests import choice
from kubestep.features.charts.source.values import Values
from kubestep.inputs.manifest import Declared
from kubestep.inputs.properties.types import MANIFEST_TYPE
from kubestep.inputs.request import Request
from kubestep.model.errors import KubestepError
from kubestep.model.objects.identity import Identity
from kubestep.run.plan import FieldChange, Outcome
from kubestep.store.head import Head
from kubestep.store.names import Action
from kubestep_tools.cli import exits
from kubestep_tools.cli.inputs import release_names
from kubestep_tools.cli.output.effects import does_anything
from kubestep_tools.cli.remote.provider import Provider
from kubestep_tools.cli.remote.release_state import is_live, state_of
from kubestep_tools.cli.remote.upload import ChartArchive


class Unresolved(NamedTuple):
    """A value in a template that only a deploy can work out."""

    name: str
    property: str
    assumed: str | None
    """What the plan uses instead. None if the property holds a placeholder."""


class Unplanned(NamedTuple):
    """A part of the templates that no plan covers, so that it may do anything."""

    stack: str | None
    resource: str | None
    """The logical id, or the name of the loop. None if it is the whole template."""
    template: str
    reason: str

    def __str__(self) -> str:
        name = "/".join(filter(None, (self.stack, self.resource)))
        return f"{name}, in {self.template}" if name else self.template


@dataclass
class Proposal:
    """An action on one release, with all that its execution needs."""

    action: Action
    head: Head
    """The release as it stood when this was proposed."""
    revision: int | None = None
    properties: dict[str, Any] | None = field(default=None, repr=False)
    resource_type: str = MANIFEST_TYPE
    objects: list[Declared] | None = field(default=None, repr=False)
    """To be uploaded, and named in ManifestS3Uri."""
    chart: ChartArchive | None = field(default=None, repr=False)
    """To be uploaded, and named in ChartAssetURL."""
    values: Values = field(default_factory=dict, repr=False)
    """To be uploaded, and named in Values."""
    options: dict[str, bool] = field(default_factory=dict)
    """Those of `reconcile`, by their names in the execution's input."""
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    unresolved: list[Unresolved] = field(default_factory=list)
    fault: str = ""
    """Why it cannot even be planned."""
    settings: list[FieldChange] = field(default_factory=list)
    """The changes of its properties that no object shows."""
    unknown: str = ""
    """Why its objects are known only after the deploy."""
    has_placeholders: bool = False
    stand_ins: list[str] = field(default_factory=list)
    """The properties that name something new, and so are planned as they are now."""
    is_sent: bool = True
    """False if CloudFormation will send no request for it."""
    cluster_change: str = ""
    """The end of a sentence that says that it moves to another cluster."""
    is_on_a_new_cluster: bool = False
    reads_s3: bool = False
    path: str = ""
    """That of its construct, if it is in a CDK app."""
    first_request: str = "new release"
    """What an apply is, if the release has no revision."""
    renamed_from: str = ""
    moves_from: dict[Identity, str] = field(default_factory=dict)
    moves_to: dict[Identity, str] = field(default_factory=dict)
    sees_move: Callable[[Identity], bool] = lambda _: False
    """True for an object that its update will find in another resource of the template."""
    root_stack: str = ""
    followers: set[str] = field(default_factory=set)
    """The releases that CloudFormation deploys only after this one."""
    siblings: str | None = None
    """For a plan: the address of the upload that says what the rest of the stack will bring."""

    @property
    def is_open(self) -> bool:
        """True if the deploy may change more than a plan can show."""
        return self.is_sent and bool(self.unresolved or self.unknown)

    def outcome_without_a_run(self, action: Action, fault: str) -> Outcome:
        """Returns an outcome with no objects, which is a failure if there is a fault."""
        return Outcome(
            run="",
            execution="",
            action=action,
            cluster=self.head.cluster,
            release=self.head.release,
            succeeded=not fault,
            causes=[fault] if fault else [],
        )

    def execution_input(
        self, *, plan: bool, uploads: dict[str, str] | None = None
    ) -> dict[str, Any]:
        """Returns the state machine's input. `uploads` has addresses, by property."""
        request: dict[str, Any] = {"action": "plan", "of": self.action}
        request = request if plan else {"action": self.action}
        request |= {"cluster": self.head.cluster, "release": self.head.release}
        if self.revision is not None:
            request["revision"] = self.revision
        if plan and self.siblings:
            request["siblings"] = self.siblings
        request |= self.options
        if self.properties is not None:
            request |= {"type": self.resource_type, "properties": self.properties | (uploads or {})}
        return request


class Proposed(NamedTuple):
    """All that one command is to plan."""

    proposals: Sequence[Proposal]
    others: Sequence[Proposal] = ()
    """The stacks' resources that are not to be shown, but may bring what those that are need."""
    unplanned: Sequence[Unplanned] = ()
    opaque: Sequence[str] = ()
    """Other providers' new resources that put objects in a cluster."""


class Plan(NamedTuple):
    """A proposal, and what running it would do."""

    proposal: Proposal
    outcome: Outcome

    @property
    def status(self) -> int:
        """The exit status that this plan calls for."""
        if not self.outcome.succeeded:
            return exits.ERROR
        unlisted = self.proposal.settings or self.proposal.moves_from or self.proposal.is_open
        return exits.CHANGES if does_anything(self.outcome) or unlisted else exits.OK


def from_store(
    provider: Provider, action: Action, name: str, revision: int | None, *, unattended: bool
) -> Proposal:
    """Returns the proposal for an action that needs nothing but what the store has."""
    head = release_names.find(provider, name)
    # In a script, shop/Web is a whole name, and must never come to mean shop/WebCache.
    if unattended and "/" in name and not release_names.is_whole(provider, name, head):
        raise KubestepError(
            f"There is no release {name}. With --yes, a name with a slash has to be whole: "
            f"did you mean {head.release}?"
        )
    proposal = Proposal(action, head, revision)
    if action == "rollback":
        request = Request.by_hand(proposal.execution_input(plan=False), started_at=0)
        proposal.revision = choice.rollback_target(request, head).number
    elif action == "reconcile":
        _check_is_live(head)
    return proposal


def drift(provider: Provider, name: str | None) -> list[Proposal]:
    """Returns a proposal to reconcile the named release, or one for every release."""
    if name is not None:
        return [from_store(provider, "reconcile", name, None, unattended=False)]
    heads, faults = provider.readable_heads()
    proposals = [Proposal("reconcile", head) for head in heads if head.current or head.unfinished]
    for (cluster, release), fault in faults.items():
        proposals.append(Proposal("reconcile", Head(cluster=cluster, release=release), fault=fault))
    if not proposals:
        raise KubestepError("There are no releases to check for drift. Give -f or --template.")
    return proposals


def _check_is_live(head: Head) -> None:
    if not is_live(head):
        advice = " `kubestep rollback` deploys its last revision again." if head.revisions else ""
        raise KubestepError(f"{head.release} is {state_of(head)}.{advice}")
