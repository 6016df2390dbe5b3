"""The plan is data: Diff decides, Order arranges, and the later steps only carry it out.

These are the files that steps hand to each other, and the outcome in which they end.
"""

from typing import Any, Literal, Self

from pydantic import Field

from kubestep.model.fields.differences import FieldChange as FieldChange
from kubestep.model.fields.fieldsets import Path
from kubestep.model.foreign_values import ForeignValues
from kubestep.model.objects.identity import Identity, Object
from kubestep.model.objects.kinds import CRD
from kubestep.model.objects.resources import Resource
from kubestep.model.stored import Document, Stored
from kubestep.run.definitions import Definition
from kubestep.run.phases import Phase
from kubestep.run.spec import RunSpec
from kubestep.store.head import LegName
from kubestep.store.journal import Line
from kubestep.store.names import Action
from kubestep.store.record import Entry, Target

# One vocabulary for plans, logs and answers.
Effect = Literal[
    "created", "configured", "replaced", "unchanged", "deleted", "released", "kept", "failed"
]


class Result(Stored):
    """What happened to one object, or in a plan what would."""

    identity: Identity
    effect: Effect
    reason: str = ""
    warnings: list[str] = Field(default_factory=list)
    fields: list[FieldChange] = Field(default_factory=list)
    uid: str = ""
    version: str = ""
    unready: bool = False
    """It failed its check, and not its write."""
    falls_short: bool = False
    """It could not go back, which a warning or the reason explains, and that fails nothing."""
    definition: Definition | None = None
    """In a plan, for a CRD that is written: what the plans of other releases are checked by."""


class Doubt(Stored):
    """A rejection that the release's own changes may lift."""

    reason: str
    unless_changed: list[Identity]


class Check(Stored):
    """Something to wait for: an object of the release, or one that the user referred to."""

    identity: Identity
    api_version: str = ""
    wait_rule: str | None = None
    fail_rule: str | None = None
    expiry: Object | None = None
    """The patch that lets it delete itself, which is held back until its outcome is known."""
    is_new: bool = False
    """The run creates the object."""
    required: bool = False
    """It is awaited even under `Wait: false`."""
    may_be_absent: bool = False
    """An undo may have passed over it."""
    reference: str | None = None
    """What `identity` depends on, outside the release."""
    served_for: str | None = None
    """The release whose object this is, and whose finalizers need this release's controller."""

    @property
    def awaits_establishment(self) -> bool:
        """True for a CRD that is ready once it is established, since it has no rule of its own."""
        has_own_rule = self.reference or self.wait_rule or self.fail_rule
        return self.identity.group_kind == CRD and not has_own_rule


class Change(Stored):
    """What is to be written to one object."""

    identity: Identity
    effect: Effect
    reason: str = ""
    uid: str = ""
    version: str = ""
    """With `uid`, what the decision read. Every write is conditional on them."""
    writes: list[dict[str, Any]] = Field(default_factory=list)
    """The driver's own notes on how to make the change."""
    deferred: bool = False
    """It could not be judged beforehand, so Apply decides when its turn comes."""
    doubt: Doubt | None = None
    warnings: list[str] = Field(default_factory=list)
    fields: list[FieldChange] = Field(default_factory=list)
    check: Check | None = None
    repeatable: bool = False
    falls_short: bool = False
    displaced: list[Path] = Field(default_factory=list)
    """The fields that the writes remove."""
    stand_in: Entry | None = None
    """The version to write where it is not this release's own: one that is being handed back."""
    definition: Definition | None = None

    @classmethod
    def falling_short(cls, identity: Identity, warning: str) -> Self:
        """Returns a change that writes nothing, and warns that the object is not as declared."""
        return cls(identity=identity, effect="unchanged", warnings=[warning], falls_short=True)

    @property
    def is_write(self) -> bool:
        """True if Apply has something to do."""
        return self.deferred or bool(self.writes)


class Removal(Stored):
    """An object to let go of, and what is expected to become of it."""

    identity: Identity
    effect: Effect
    reason: str = ""
    present: bool = True
    handed_back: bool = False
    receiver: str = ""
    """The resource of the same template that declares the object, so that it is not deleted."""


class Decision(Stored, frozen=True):
    """All that Diff concludes about one object: its entry, its work and its journal lines."""

    entry: Entry
    change: Change | None = None
    removal: Removal | None = None
    journal: list[Line] = Field(default_factory=list)
    foreign_values: ForeignValues | None = None


class Decisions(Document):
    """The decisions of one invocation of Diff."""

    items: list[Decision]
    target: Target
    """All of it but its objects, so that Order need not read those twice."""


class Wave(Stored):
    """Changes in layers, and what has to be ready before the next wave."""

    layers: list[list[Change]] = []
    checks: list[Check] = []
    phase: Phase | None = None
    """A chart's work, in place of any changes."""
    step: Literal["Bake"] | None = None
    """A step that runs in place of any changes."""

    @property
    def replacements(self) -> list[Change]:
        """The changes that begin by deleting their object."""
        changes = (change for layer in self.layers for change in layer)
        return [change for change in changes if change.effect in ("replaced", "deleted")]


class Schedule(Stored):
    """The work of one plan, in order."""

    early_removals: list[Removal] = []
    """Admission objects that would otherwise veto their own undoing."""
    waves: list[Wave]
    removals: list[list[Removal]] = []
    expiring: list[Check] = []
    last_phase: Phase | None = None
    """A chart's work after the removals."""

    @property
    def has_writes(self) -> bool:
        """True if the plan may change the cluster."""
        last = self.last_phase or Phase()
        other_work = self.removals or self.early_removals or last.hooks or last.record
        return any(wave.layers or wave.phase for wave in self.waves) or bool(other_work)

    @property
    def written(self) -> list[Identity]:
        """The objects that the plan may change."""
        changes = [change for wave in self.waves for layer in wave.layers for change in layer]
        removals = [each for layer in (self.early_removals, *self.removals) for each in layer]
        return [change.identity for change in changes] + [each.identity for each in removals]

    def first_step_of(self, wave: int) -> Literal["Bake", "Hook", "DeleteImmutable", "Apply"]:
        """Returns the step with which this wave begins."""
        if step := self.waves[wave].step:
            return step
        if self.waves[wave].phase:
            return "Hook"
        deletes = self.waves[wave].replacements or (wave == 0 and self.early_removals)
        return "DeleteImmutable" if deletes else "Apply"


class ScheduleFile(Document):
    """A schedule as it is stored, with what each later step would otherwise have to fetch."""

    schedule: Schedule
    spec: RunSpec
    kinds: list[Resource]


class Report(Document):
    """What one invocation of a step did."""

    leg: LegName
    plan: int
    results: list[Result] = []
    outputs: dict[str, str] = {}
    warnings: list[str] = []
    graph: list[list[list[Identity]]] = []
    hooks: dict[str, list[Identity]] = {}


class Outcome(Document):
    """How a run ended. It is decided once, and every answer repeats it."""

    run: str
    execution: str
    action: Action | None = None
    cluster: str = ""
    release: str = ""
    succeeded: bool
    revision: int | None = None
    causes: list[str] = []
    aftermath: str = ""
    """The state that a failed run left, in a sentence."""
    unrestored: list[str] = []
    warnings: list[str] = []
    results: list[Result] = []
    restored: list[Result] = []
    outputs: dict[str, str] = {}
    graph: list[list[list[Identity]]] = []
    """For a plan: the order, as waves of layers."""
    hooks: dict[str, list[Identity]] = {}
    """For a plan: the hooks that would run, in order, by event."""
    drift: str = ""
    """For a check: its verdict."""
    answered_by: Literal["Trigger", "Finish", "Watchdog"] = "Finish"
    """Whichever stores the outcome first is the one to answer."""
