"""What is asked of a driver for one object, and the preview with which it answers.

A preview says what the change would take. Whether it may be made is for the rules to decide.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from kubestep.model.errors import RejectedError
from kubestep.model.fields.adaptations import plain_body
from kubestep.model.fields.differences import FieldChange
from kubestep.model.fields.fieldsets import Path
from kubestep.model.fields.found import Found
from kubestep.model.fields.managers import HELM_MANAGER, KUBECTL_MANAGERS
from kubestep.model.foreign_values import ForeignValues
from kubestep.model.objects.identity import Identity, Object
from kubestep.run.plan import Check, Effect
from kubestep.run.spec import Leg
from kubestep.store.record import Entry

ONLY_OWNERS = "only who owns it changes"


@dataclass(frozen=True)
class Desired:
    """The state that one object should be brought to."""

    entry: Entry
    """Its `ownership` is what the write must leave, and its `found` is up to date."""
    leg: Leg
    """With the settings that apply to this version of the object."""
    goes_back: bool
    """The declaration is an earlier one: of an undo, or of a release that gets the object back."""
    inverts_replacement: bool
    committed: Entry | None
    """The same object in the release's current revision."""
    earlier: Sequence[Object]
    """Every version of it that the release may have written."""
    before: Sequence[Object]
    """The versions that may be on this very object. Empty if it is not one that kubestep left."""
    marks_differ: bool
    """The claims have to be written even if nothing else does."""
    undone_to: Entry | None
    """The same object in the revision that the run goes back to, if it surely is an undo."""
    predecessor: Entry | None
    """For what has deleted itself: the same declaration in another release of the stack."""
    patches: Mapping[str, Object]
    """For a patch: those of the other releases that are staying."""
    siblings: Mapping[Identity, Entry]
    validate: bool
    explain: bool = False
    """List the fields that change, for a person to read."""
    put_back: Sequence[ForeignValues] = ()
    """The values of others that the undone change overwrote or deleted."""
    keeps_hot_fix: bool = False
    is_remade: bool = False
    """Someone has made the object anew, so its declared fields have to be taken from them."""
    keeps_found_defaults: bool = False
    """The object is only borrowed, so the defaults that it was found with are its owner's."""

    @cached_property
    def body(self) -> Object:
        """What is applied for the declaration, unless the live object calls for more."""
        return plain_body(self.entry.object)

    @cached_property
    def bodies_before(self) -> list[Object]:
        """The same for each of `before`."""
        return [plain_body(version) for version in self.before]

    @property
    def is_as_committed(self) -> bool:
        """True if the declaration is the same as in the current revision."""
        return self.committed is not None and self.committed.digest == self.entry.digest

    @property
    def is_guest(self) -> bool:
        """True if the object is someone else's, so fields that the release drops go back."""
        borrowed = self.entry.ownership.origin == "borrowed" and not self.entry.is_remade
        return borrowed and not self.leg.settings.take_ownership

    @property
    def takes_over(self) -> bool:
        """True if the release is to be the only owner of the fields that it declares."""
        return self.leg.settings.take_ownership and not self.keeps_hot_fix

    @property
    def tools_taken_over(self) -> tuple[str, ...]:
        """The field managers that a takeover succeeds, whose undeclared fields go too."""
        return (*KUBECTL_MANAGERS, HELM_MANAGER) if self.leg.settings.chart else KUBECTL_MANAGERS

    def may_go_unvalidated(self, refusal: RejectedError) -> bool:
        """True if the refusal of a dry run may be only that of a webhook which takes none."""
        # A plan has no write to follow that would show a real denial.
        is_telling = self.explain and "dry" not in str(refusal).lower()
        return self.leg.settings.skip_validation and refusal.by == "policy" and not is_telling


@dataclass
class Preview:
    """The writes that would bring an object to its desired state."""

    effect: Effect
    """`replaced` says only that nothing less will do."""
    writes: list[dict[str, Any]] = field(default_factory=list)
    reason: str = ""
    remedy: str = ""
    """What the user can do instead of allowing a replacement."""
    warnings: list[str] = field(default_factory=list)
    fields: list[FieldChange] = field(default_factory=list)
    displaced: set[Path] = field(default_factory=set)
    stuck: set[Path] = field(default_factory=set)
    """The fields that someone else has changed, and that the server will not let be set back."""
    found: Found | None = None
    """What the object is owed back, where the driver knows that better than the entry does."""
    pinned: dict[str, Any] = field(default_factory=dict)
    check: Check | None = None
    verify: bool = True
    """False if there will be nothing to wait for."""
    repeatable: bool = True
    """The same version of the live object would lead to no write next time."""
    falls_short: bool = False
    """The object cannot be brought to the declaration, and a warning says why."""
