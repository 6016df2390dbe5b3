"""Decides what to do about one object. Diff asks first; later steps ask again after a conflict."""

from collections.abc import Mapping
from dataclasses import replace

from kubestep.drivers.protocol import Address, Preview, Wish
from kubestep.model import guards, replacement
from kubestep.model.annotations import is_patch
from kubestep.model.errors import RejectedError
from kubestep.model.fate import Fate, fate_of
from kubestep.model.identity import Identity, Object
from kubestep.model.ownership import Ownership, uid_of, version_of
from kubestep.model.plan import Change
from kubestep.model.record import Entry, Settings
from kubestep.runtime.claims import Claims
from kubestep.runtime.run import Run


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
        preview = self._run.drivers.of(identity).preview(wish, live)
        if preview.effect == "replaced" and live is not None:
            self._allow_replacement(wish, live, preview)
            entry.replaced_in = self._run.charter.number
        entry.pinned = preview.pinned
        if entry.found and preview.displaced:
            displaced = sorted({*entry.found.displaced, *preview.displaced})
            entry.found = entry.found.model_copy(update={"displaced": displaced})
        if live is not None and not preview.writes and preview.repeatable:
            entry.version = version_of(live)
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

    def stand_in(self, entry: Entry, live: Object | None) -> tuple[Entry, Settings] | None:
        """The version that an object has to be brought to before the release may let go of it."""
        identity = entry.identity
        if self._run.policy.claims_only or is_patch(entry.object):
            return None
        was_replaced = self.claims.was_being_replaced(identity)
        standing = self.claims.standing(live, entry.object) if live else entry.ownership
        if not (standing.claims[-1:] == [self._release] if live else was_replaced):
            return None
        staying = self.claims.ledger.staying(standing.others(self._release), identity)
        # The claim stays, at the front, until Prune drops it: a restore can then still write.
        claims = [self._release, *(standing.others(self._release) if live else staying)]
        marks = Ownership(claims=claims, origin=standing.origin)
        if staying:
            theirs, settings = list(staying.values())[-1]
            is_same = (theirs.digest, theirs.pinned) == (entry.digest, entry.pinned)
            if live and is_same and not self._run.head.unfinished:
                return None
            stand_in = Entry(object=theirs.object, digest=theirs.digest, pinned=theirs.pinned)
            stand_in.ownership, stand_in.found = marks, entry.found
            return stand_in, settings
        if was_replaced and entry.existed and entry.found:
            revived = Entry.declaring(self._run.drivers.of(identity).revive(entry.found))
            return revived.model_copy(update={"ownership": marks}), Settings()
        return None

    def hand_back(self, entry: Entry, live: Object | None) -> Change | None:
        if (found := self.stand_in(entry, live)) is None:
            return None
        stand_in, settings = found
        policy = self._run.policy.model_copy(update={"settings": settings, "undo_after": 0})
        wish = self._wish(stand_in, live, validate=True)
        wish = replace(wish, policy=policy, committed=None, marks_differ=False)
        preview = self._run.drivers.of(entry.identity).preview(wish, live)
        if preview.effect == "replaced":
            if not entry.replaced_in:
                raise RejectedError(preview.reason, "schema")
            entry.replaced_in, entry.ownership = self._run.charter.number, stand_in.ownership
        return self._change(stand_in, live, preview).model_copy(update={"stand_in": stand_in})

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
        )

    def _allow_replacement(self, wish: Wish, live: Object, preview: Preview) -> None:
        entry, policy, base = wish.entry, wish.policy, self._run.charter.base
        undo_after = policy.undo_after
        if undo_after is None and wish.is_as_committed and base:
            undo_after = base.number
        is_undone = undo_after is not None and entry.replaced_in > undo_after
        if is_undone and not guards.part_of_the_cluster(entry.identity):
            return
        refusal = replacement.refusal(
            entry.object,
            self._run.drivers.of(entry.identity).complete(live),
            entry.ownership,
            policy,
            release=self._release,
            owns_borrowed=self.claims.owns_borrowed(entry.identity),
        )
        if refusal:
            raise RejectedError(f"{preview.reason} {refusal}", "schema")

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


def _marks_differ(entry: Entry, live: Object, committed: Entry | None) -> bool:
    """The order of claims says whose version it is, which matters only if ours is a new one."""
    if is_patch(entry.object):
        return False
    marks, wanted = Ownership.of(live), entry.ownership
    if committed and committed.digest == entry.digest and set(marks.claims) == set(wanted.claims):
        return marks.origin != wanted.origin
    return marks != wanted
