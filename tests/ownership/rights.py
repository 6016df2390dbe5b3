"""What a request may do to an object, restated without the engine.

An undo may invert what the undone change did, while the object is as that change left it, and
otherwise has an ordinary apply's rights. Only an object that it owes can make it fail.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from tests.objects import uid
from tests.ownership.declarations import NOTHING, Declaration, Version
from tests.support.readers import role


def stack_of(release):
    return release.partition("/")[0]


def uid_in(objects, name):
    return uid(objects[name]) if name in objects else None


@dataclass
class History:
    """What has happened to one object that exists."""

    is_created: bool
    claimants: set[str] = field(default_factory=set)
    keeper: str | None = None
    found: tuple[Version, "History"] | None = None
    """How it was when it last went from unclaimed to claimed, unless it was remade since."""


class Change(NamedTuple):
    """What an Update did to one object. An absent object has None for a uid."""

    found: str | None
    left: str | None
    was_touched: bool
    was_let_go: bool
    was_undrifted: bool | None
    """None if the release may or may not have recorded the uid that the Update found."""
    found_edit: bool = False
    """Someone had edited the release's object, and the Update overwrote that."""


@dataclass
class Rights:
    """The cluster and the releases as they stand, and what that allows."""

    objects: dict[str, dict]
    histories: dict[str, History]
    declared: dict[str, Declaration] = field(default_factory=dict)
    changes: dict[str, dict[str, Change]] = field(default_factory=dict)
    """Each release's last successful request, by object."""
    makers: dict[str, str] = field(default_factory=dict)
    """The stack whose request made each uid."""

    made_by_hand: set[str] = field(default_factory=set)
    """The uids of objects that someone made in place of one that a release declares."""
    made_unheld: set[str] = field(default_factory=set)
    """Those made while no release declared their name. A rollback may declare it again."""

    def holders(self, name):
        return {release for release, each in self.declared.items() if name in each.objects}

    def claimants(self, name):
        """The holders, less those whose claim went with an object that was deleted by hand."""
        return self.histories[name].claimants if name in self.histories else set()

    def is_open(self, release, name):
        stacks = {stack_of(claimant) for claimant in self.claimants(name)}
        return stack_of(release) in (stacks or {self.histories[name].keeper})

    def is_alone(self, release, name):
        return {stack_of(claimant) for claimant in self.claimants(name)} <= {stack_of(release)}

    def refusal(self, release, declaration, name):
        """Returns a pattern that the answer must have, if this object fails an ordinary apply."""
        if not self.may_write(release, declaration, name):
            return "Overwrite: true"
        return self.refusal_to_replace(release, declaration, name)

    def may_write(self, release, declaration, name, undoes=False):
        if name not in self.objects or self.is_open(release, name) or declaration.adopt:
            return True
        if not undoes:
            is_free = not (self.claimants(name) or self.histories[name].keeper)
            return is_free and release in self.holders(name)
        change = self._still_as_left(release, name)
        return bool(change and change.was_let_go)

    def may_stay_as_made(self, declaration, name):
        """True if someone made it with another role, and the declared role has not changed.

        Whether that is refused or passes with a warning depends on who has written to it since.
        """
        roles = {self.declared[each].objects[name].role for each in self.holders(name)}
        wanted = declaration.objects[name].role
        is_theirs = uid_in(self.objects, name) in self.made_by_hand
        return is_theirs and wanted in roles and wanted != role(self.objects[name])

    def refusal_to_replace(self, release, declaration, name, undoes=False):
        if name not in self.objects or role(self.objects[name]) == declaration.objects[name].role:
            return None
        change = self._still_as_left(release, name) if undoes else None
        if change and change.found not in (None, change.left):
            return None
        before = self.declared.get(release, NOTHING)
        is_told = before.takes and declaration.takes and name in before.objects
        is_own = self.histories[name].is_created and self.is_open(release, name)
        if not is_told and not (is_own and self.is_alone(release, name)):
            return "TakeOwnership: true|--take-ownership"
        if declaration.objects[name].keep or Version.of(self.objects[name]).keep:
            return "marked to be kept"
        was_made_anew = change and change.found is None
        return None if declaration.replace or was_made_anew else "Replace: true"

    def may_take_back_a_move(self, release, target, name):
        """True if the undone change let go of it, and the same stack has made it anew since."""
        is_the_stacks = self.makers.get(uid_in(self.objects, name)) == stack_of(release)
        if name in self.declared[release].objects or not is_the_stacks:
            return False
        return not self.refusal_to_replace(release, target._replace(replace=True), name)

    def owes(self, release, name):
        """True if trouble with this object must fail the release's rollback; None if it may."""
        change = self._still_as_left(release, name)
        return bool(change and change.was_touched) and change.was_undrifted

    def _still_as_left(self, release, name):
        change = self.changes[release].get(name)
        return change if change and change.left == uid_in(self.objects, name) else None
