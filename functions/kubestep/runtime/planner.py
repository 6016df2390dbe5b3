"""Decides what to do about one object. Diff asks first; later steps ask again after a conflict."""

from collections.abc import Mapping
from dataclasses import replace

from kubestep.drivers.protocol import Address, Preview, Wish
from kubestep.model import fieldsets, guards, replacement
from kubestep.model.annotations import is_patch
from kubestep.model.charter import Policy
from kubestep.model.errors import MissingError, RejectedError, TransientError, WebhookDownError
from kubestep.model.fate import Fate, fate_of
from kubestep.model.identity import Identity, Object
from kubestep.model.ownership import Ownership, is_terminating, uid_of, version_of
from kubestep.model.plan import Change
from kubestep.model.readiness import assess
from kubestep.model.record import Entry, Found, Settings
from kubestep.runtime.claims import Claims
from kubestep.runtime.ledger import Listing, introduce
from kubestep.runtime.run import Run

_REPLACING = Policy(settings=Settings(replace=True))


class Planner:
    def __init__(self, run: Run, targets: Mapping[Identity, Entry]) -> None:
        self._run, self._release, self.targets = run, run.release, targets
        self.claims = Claims(run)

    @classmethod
    def resumed(cls, run: Run) -> "Planner":
        return cls(run, {e.identity: e for e in run.intent.entries if not e.leaving})

    def read(self, entry: Entry) -> Object | None:
        return self._run.drivers.of(entry.identity).read(Address.of(entry.object))

    def change_for(self, entry: Entry, live: Object | None, *, validate: bool) -> Change:
        """For an entry from `claims.entry_for`, which is completed with what the preview learns."""
        identity, policy = entry.identity, self._run.policy
        wish = self._wish(
            entry,
            live,
            validate or (replacement.is_requested(entry.object, policy) and live is not None),
        )
        preview = self._run.drivers.of(identity).preview(self._with_undo(wish), live)
        if preview.effect == "replaced" and live is not None:
            if instead := self._instead_of_replacing(wish, live, preview):
                return instead
            entry.replaced_in = self._run.charter.number
        entry.pinned = preview.pinned
        if entry.found and preview.displaced:
            displaced = sorted({*entry.found.displaced, *preview.displaced})
            entry.found = entry.found.model_copy(update={"displaced": displaced})
        if live is not None and not preview.writes and preview.repeatable:
            entry.version = version_of(live)
        if preview.writes and self._run.pointer.next == "Apply":
            self._meet_latecomers(entry)
        return self._change(entry, live, preview)

    def fate(self, entry: Entry, live: Object, standing: Ownership) -> Fate:
        identity = entry.identity
        return fate_of(
            entry,
            live,
            standing,
            self._run.policy,
            release=self._release,
            committed=identity in self.claims.committed,
            owns_borrowed=self.claims.owns_borrowed(identity) and not is_patch(entry.object),
        )

    def hand_back(self, entry: Entry, live: Object | None) -> Change | None:
        """What has to be written before the release may let go of the object, if anything."""
        if self._run.policy.claims_only or is_patch(entry.object):
            return None
        if live and is_terminating(live):
            if self._owed(entry, None):
                raise TransientError(assess(live).reason or "is being deleted")
            return None
        if (owed := self._owed(entry, live)) is None:
            return None
        try:
            change = self._standing_in(owed, live)
            if change.effect == "replaced" and live is not None:
                if not self._may_replace_back(entry, owed, live):
                    raise RejectedError(change.reason, "schema")
                change.warnings.append("was replaced, to go back to its earlier version.")
                entry.replaced_in, entry.ownership = self._run.charter.number, owed.entry.ownership
        except (RejectedError, MissingError, WebhookDownError) as error:
            if live is None:
                raise
            # A version that the server refuses must not keep this release from letting go.
            warning = f"could not go back to the remaining release's version: {error}"
            return Change(identity=entry.identity, effect="unchanged", warnings=[warning])
        return change

    def _meet_latecomers(self, entry: Entry) -> None:
        """Neither side's record shows a claimant that has come since the intent was written."""
        run, intended = self._run, self.claims.known[entry.identity].ownership
        late = set(entry.ownership.others(self._release)) - set(intended.claims)
        if late and not is_patch(entry.object):
            introduce(run, late)
            run.store.change_head(run.charter.release, lambda head: head.note_sharers(late))

    def _owed(self, entry: Entry, live: Object | None) -> Listing | None:
        """The version to go back to, with the marks to write: another release's, or that found."""
        identity = entry.identity
        was_replaced = self.claims.was_being_replaced(identity)
        standing = self.claims.standing(live, entry.object) if live else entry.ownership
        mended = (
            self.claims.mended(standing, entry) if was_replaced and standing.claims else standing
        )
        is_last = standing.claims[-1:] == [self._release]
        if not (is_last or mended != standing if live else was_replaced):
            return None
        # The claim stays, at the front, until Prune drops it: a restore can then still write.
        others = mended.others(self._release)
        marks = Ownership(claims=[self._release, *others], origin=mended.origin)
        if theirs := self._remaining(entry, marks):
            is_same = (theirs.entry.digest, theirs.entry.pinned) == (entry.digest, entry.pinned)
            is_in_place = identity in self.claims.committed and not self._run.charter.inherited
            return None if live and is_same and is_in_place and mended == standing else theirs
        if was_replaced and entry.existed and entry.found:
            revived = Entry.declaring(self._run.drivers.of(identity).revive(entry.found))
            return Listing(revived.model_copy(update={"ownership": marks}), Settings())
        return None

    def _remaining(self, entry: Entry, marks: Ownership) -> Listing | None:
        """The version of the last writer among the other claimants that are staying."""
        staying = self.claims.ledger.staying(marks.others(self._release), entry.identity)
        if not staying:
            return None
        theirs, settings = list(staying.values())[-1]
        version = Entry(object=theirs.object, digest=theirs.digest, pinned=theirs.pinned)
        version.uid, version.ownership, version.found = theirs.uid, marks, entry.found
        if settings.take_ownership and entry.found:
            version.found, settings = _as_guest(entry.found, theirs.found, settings)
        return Listing(version, settings)

    def _standing_in(self, version: Listing, live: Object | None) -> Change:
        stand_in, settings = version
        wish = replace(
            self._wish(stand_in, live, validate=True),
            policy=self._run.policy.model_copy(update={"settings": settings, "undo_after": 0}),
            committed=None,
            # Even if nothing else differs: whoever claims last is the one who hands back next.
            marks_differ=live is not None and Ownership.of(live) != stand_in.ownership,
        )
        preview = self._run.drivers.of(stand_in.identity).preview(wish, live)
        return self._change(stand_in, live, preview).model_copy(update={"stand_in": stand_in})

    def _may_replace_back(self, entry: Entry, owed: Listing, live: Object) -> bool:
        """Handing back undoes a replacement, and never makes the first one."""
        if owed.entry.uid == uid_of(live):
            return False
        # A third release's replacement is undone too, where `Replace: true` alone would allow it.
        return bool(entry.replaced_in) or not self._refusal(owed.entry, live, _REPLACING)

    def _with_undo(self, wish: Wish) -> Wish:
        entry, policy, base = wish.entry, wish.policy, self._run.charter.base
        if not (policy.undoes and policy.settings.take_ownership and entry.found):
            return wish
        # A second try at `TakeOwnership` looks like the undo of its rollback, and has to take over.
        if base and not base.settings.take_ownership:
            return wish
        if (earlier := self.claims.undone_to(entry.identity)) is None:
            return wish
        found, settings = _as_guest(entry.found, earlier.found, policy.settings)
        return replace(
            wish,
            entry=entry.model_copy(update={"found": found}),
            policy=policy.model_copy(update={"settings": settings}),
        )

    def _wish(self, entry: Entry, live: Object | None, validate: bool) -> Wish:
        identity, claims = entry.identity, self.claims
        committed = claims.committed.get(identity)
        versions = (committed, claims.known.get(identity))
        return Wish(
            entry=entry,
            policy=self._run.policy,
            committed=committed,
            earlier=[version.object for version in versions if version],
            siblings=self.targets,
            marks_differ=live is not None and _marks_differ(entry, live, committed),
            validate=validate,
            explain=self._run.is_plan,
            undone_to=claims.undone_to(identity) if self._is_surely_an_undo() else None,
        )

    def _is_surely_an_undo(self) -> bool:
        """A second try at an update that was rolled back looks like the undo of that rollback."""
        after, base = self._run.policy.undo_after, self._run.charter.base
        if not (after and base):
            return False
        return all(r.digest != base.digest for r in self._run.head.revisions if r.number < after)

    def _instead_of_replacing(self, wish: Wish, live: Object, preview: Preview) -> Change | None:
        """None if the object may be replaced. Raises if it may not, and nothing else will do."""
        entry, policy, base = wish.entry, wish.policy, self._run.charter.base
        undo_after = policy.undo_after
        if undo_after is None and wish.is_as_committed and base:
            undo_after = base.number
        is_undone = undo_after is not None and entry.replaced_in > undo_after
        if is_undone and not guards.part_of_the_cluster(entry.identity):
            return None
        refusal = self._refusal(entry, live, policy)
        may_yield = policy.undoes and (refusal or policy.carry_on)
        if may_yield and (change := self._yielding(entry, live)):
            return change
        if refusal and self.claims.was_remade_since_let_go(entry.identity, live):
            refusal = self._refusal(entry, live, _REPLACING)
        if refusal:
            raise RejectedError(f"{preview.reason} {refusal}", "schema")
        return None

    def _yielding(self, entry: Entry, live: Object) -> Change | None:
        """Another release made it anew. An undo claims it, and gets it back when that one goes."""
        others = entry.ownership.others(self._release)
        marks = Ownership(claims=[self._release, *others], origin=entry.ownership.origin)
        theirs = self._remaining(entry, marks)
        if theirs is None or (change := self._standing_in(theirs, live)).effect == "replaced":
            return None
        entry.ownership, entry.uid, change.check = marks, "", None
        change.warnings.append(
            f"stays as {others[-1]} declares it, since that release made it anew."
        )
        return change

    def _refusal(self, entry: Entry, live: Object, policy: Policy) -> str | None:
        is_owner = policy.settings.take_ownership and self.claims.owns_borrowed(entry.identity)
        return replacement.refusal(
            entry.object,
            self._run.drivers.of(entry.identity).complete(live),
            entry.ownership,
            policy,
            release=self._release,
            owns_borrowed=is_owner,
        )

    def _change(self, entry: Entry, live: Object | None, preview: Preview) -> Change:
        driver = self._run.drivers.of(entry.identity)
        return Change(
            identity=entry.identity,
            effect=preview.effect,
            reason=preview.reason,
            uid=uid_of(live) if live else "",
            version=version_of(live) if live else "",
            writes=preview.writes,
            warnings=preview.warnings,
            fields=preview.fields,
            check=driver.check_for(entry.object) if preview.verify else None,
            repeatable=preview.repeatable,
        )


def _as_guest(found: Found, earlier: Found | None, settings: Settings) -> tuple[Found, Settings]:
    """Even under `TakeOwnership`, an undo returns the fields that the undone write took over.

    What the `earlier` version had removed already stays removed.
    """
    removed = set(earlier.displaced) if earlier else set()
    owed = Found(
        object=fieldsets.revert(found.object, {}, removed, {path[:-1] for path in removed}),
        displaced=sorted(set(found.displaced) - removed),
    )
    return owed, settings.model_copy(update={"take_ownership": False})


def _marks_differ(entry: Entry, live: Object, committed: Entry | None) -> bool:
    """The order of claims says whose version it is, which matters only if ours is a new one."""
    if is_patch(entry.object):
        return False
    marks, wanted = Ownership.of(live), entry.ownership
    if committed and committed.digest == entry.digest and set(marks.claims) == set(wanted.claims):
        return marks.origin != wanted.origin
    return marks != wanted
