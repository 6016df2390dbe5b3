"""The rules of ownership, restated without the engine: what each request must do to each object."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from tests.objects import uid
from tests.ownership.declarations import NOTHING, SUBJECTS, Version
from tests.ownership.rights import Change, History, Rights, stack_of, uid_in
from tests.support.answers import was_skipped, why_kept
from tests.support.readers import KEPT, ORIGIN, claims, labels, marks, role

NO_UID = ""


@dataclass
class Expectation(Rights):
    """Checks the cluster after each request, and then takes it as the state for the next."""

    astray: dict[str, str] = field(default_factory=dict)
    """The uids of objects that a third release replaced, and that may not be replaced back."""
    adopted: set[tuple[str, str]] = field(default_factory=set)
    """Each release, with the objects that were there before it claimed them."""
    committed: dict[str, dict[str, str | None]] = field(default_factory=lambda: defaultdict(dict))
    """The uids that each release has recorded. None if it may have either of two."""
    undone_makers: set[str] = field(default_factory=set)
    """The uids of objects whose Create has been rolled back."""
    disturbed: set[str] = field(default_factory=set)
    """What was deleted by hand or skipped, until all its holders have caught up."""

    def changed_by_hand(self, name, after):
        if uid_in(after, name) != uid_in(self.objects, name):
            self.disturbed.add(name)
            self.histories.pop(name, None)
            if name in after:
                self.histories[name] = _as_marked(after[name])
                made = self.made_by_hand if self.holders(name) else self.made_unheld
                made.add(uid(after[name]))
        self.objects = after

    def succeeded(self, release, declaration, answer, after, *, undoes=False, skipped=()):
        """A declaration of None is a Delete, and the release's current one a `reconcile`."""
        before, target = self.declared.get(release, NOTHING), declaration or NOTHING
        touched, may_yield = {*before.objects, *target.objects}, undoes or target is before
        undone = self.changes.get(release, {}) if undoes else {}
        if declaration is None:
            self.undone_makers |= {it.left for it in undone.values() if it.found != it.left}
        as_made = self._note_what_stays_as_made(answer, after)
        self.changes[release] = {name: self._change(release, name, after) for name in touched}
        for name in skipped:
            assert after.get(name) == self.objects.get(name), f"{name} was written after all"
        self.disturbed |= set(skipped)
        self.made_by_hand |= self.made_unheld & {uid_in(after, name) for name in skipped}
        self.committed[release] = dict.fromkeys(target.objects, NO_UID)
        self.declared[release] = target
        for name in before.objects.keys() - target.objects.keys():
            if release not in self.claimants(name):
                assert after.get(name) == self.objects.get(name), f"{name} is not the release's"
            elif self.claimants(name) == {release}:
                self._let_go(release, name, before, declaration, answer, after, undoes)
            else:
                self._hand_back(release, name, answer, after)
        for name in target.objects.keys() - set(skipped):
            assert name in after, f"{name} is declared, and missing"
            self._claim(release, name)
            if not (may_yield and self._has_yielded(release, name, answer)):
                is_shown = self._shows(name, after[name], target.objects[name])
                assert is_shown or name in as_made, f"{name} is unwritten"
                self._check_subjects(name, after, undone.get(name))
                self.committed[release][name] = uid(after[name])
        for name in self.objects.keys() & after.keys():
            if role(self.objects[name]) == role(after[name]):
                assert uid(self.objects[name]) == uid(after[name]), f"{name} was needlessly remade"
        self._settle(release, after, touched)

    def _note_what_stays_as_made(self, answer, after):
        """Returns the objects made by hand of which the answer says that their values stay."""
        said = "(?:roleRef[^ ]* differs from|has [^:]* as someone else had set it)"
        names = {n for n in after if re.search(rf"/{n}: {said}", answer.reason)}
        names = {n for n in names if {uid(after[n]), uid_in(self.objects, n)} & self.made_by_hand}
        self.astray |= {name: uid(after[name]) for name in names}
        return names

    def _check_subjects(self, name, after, undone):
        """An edit that the undone change overwrote comes back. Any other is mended."""
        is_edited = after[name]["subjects"] != SUBJECTS
        if undone and undone.found_edit is None:
            return
        is_owed = undone and undone.found_edit and undone.left == uid_in(self.objects, name)
        assert is_edited == bool(is_owed), f"{name}: {after[name]['subjects']}"

    def skipped_by_rollback(self, release, target, answer, after, obstructed):
        """Checks that a rollback kept within its rights, and returns what it went on without."""
        skipped = {name for name in target.objects if was_skipped(answer, name)}
        as_made = self._note_what_stays_as_made(answer, after)
        for name in target.objects:
            may_write = self.may_write(release, target, name, undoes=True)
            refusal = self.refusal_to_replace(release, target, name, undoes=True)
            if refusal and uid_in(after, name) != uid(self.objects[name]):
                assert self.may_take_back_a_move(release, target, name), f"{name} was replaced"
                refusal = None
            if name in skipped:
                assert refusal or not may_write or name == obstructed, f"{name} could be written"
                assert not self.owes(release, name), f"{name} is owed, and was skipped"
                continue
            assert name != obstructed, f"{name} could not be written, and is not reported"
            has_stayed = self._has_yielded(release, name, answer) or name in as_made
            assert not refusal or has_stayed, f"{name} is unreported"
            # The records may show that the release shared it with its claimants.
            assert may_write or self.claimants(name), f"{name} is someone else's"
        return skipped

    def reconciled(self, release, answer, after):
        """`reconcile` is no undo: it mends what an ordinary apply may, and fails on the rest."""
        target = self.declared[release]
        named = {
            name
            for name in target.objects
            if re.search(
                rf"/{name}: (?!took |stays as |was made anew|roleRef[^ ]* differs)", answer.reason
            )
        }
        unmended = set() if answer.ok else named
        for name in (it for it in target.objects if not self._has_yielded(release, it, answer)):
            refusal = self.refusal(release, target, name)
            may_rejoin = self.claimants(name) and not self.refusal_to_replace(release, target, name)
            may_pass = may_rejoin or self.may_stay_as_made(target, name)
            assert (name in unmended) == bool(refusal) or (refusal and may_pass), name
        assert answer.ok or unmended, answer.reason
        recorded = {name: self.committed[release][name] for name in unmended}
        self.succeeded(release, target, answer, after, skipped=unmended)
        self.committed[release] |= recorded

    def failed(self, release, declaration, answer, after):
        before, target = self.declared.get(release, NOTHING), declaration or NOTHING
        is_restored = "Restored" in answer.reason
        assert is_restored or "Nothing was changed" in answer.reason
        self._note_what_stays_as_made(answer, after)
        for name, found in self.objects.items():
            assert name in after, f"{name} was lost by a failed run"
            if self._is_edited(release, name) and name in target.objects:
                assert after[name]["subjects"] == found["subjects"], f"{name} lost its edit"
            if name not in before.objects:
                is_as_found = Version.of(after[name]) == Version.of(found)
                is_excused = self._is_mended(name, after) or self._cannot_go_back(name, answer)
                assert is_as_found or is_excused, f"{name} is not as found"
            elif not (
                self.may_write(release, before, name) or target.adopt or self.claimants(name)
            ):
                assert after[name] == found, f"{name} is someone else's"
            if uid(found) != uid(after[name]):
                assert self._may_have_deleted(release, name, target), f"{name} was remade"
        for name in after.keys() - self.objects.keys() - before.objects.keys():
            assert target.objects[name].keep, f"{name} was left by a failed run"
            assert why_kept(answer, name), f"{name} was left, and not reported"
            self.histories[name] = History(is_created=True, keeper=stack_of(release))
        for name in before.objects if is_restored else ():
            self._restored(release, name, after)
        self._settle(release, after, touched={*before.objects, *target.objects})

    def _is_mended(self, name, after):
        """True if it was handed back to a claimant whose version it did not have before."""
        versions = (self.declared[each].objects[name] for each in self.claimants(name))
        return name in self.disturbed and any(self._shows(name, after[name], v) for v in versions)

    def _cannot_go_back(self, name, answer):
        """True if someone made it anew with a role that no claimant has, and the answer says so."""
        roles = {self.declared[each].objects[name].role for each in self.claimants(name)}
        is_unfit = name in self.disturbed and roles and role(self.objects[name]) not in roles
        return is_unfit and f"/{name}: could not go back" in answer.reason

    def _restored(self, release, name, after):
        assert name in after, f"{name} was not restored"
        found, left = uid_in(self.objects, name), uid(after[name])
        if found is None:
            self.histories[name] = _as_marked(after[name])
        elif release in claims(after[name]):
            self._claim(release, name)
        if found != left:
            # What a restore makes anew stands in for what its run deleted.
            self.committed[release][name] = left
            if change := self.changes[release].get(name):
                self.changes[release][name] = change._replace(
                    found=left if change.found == change.left else change.found,
                    left=left,
                    was_undrifted=change.was_undrifted if change.left == found else None,
                )
        elif self.committed[release][name] != left:
            self.committed[release][name] = None

    def _change(self, release, name, after):
        recorded, found = self.committed[release], uid_in(self.objects, name)
        was_undrifted = name not in recorded or recorded[name] == found
        return Change(
            found=found,
            left=uid_in(after, name),
            was_touched=self.objects.get(name) != after.get(name),
            was_let_go=release in self.claimants(name)
            and (name not in after or release not in claims(after[name])),
            was_undrifted=None if recorded.get(name, NO_UID) is None else was_undrifted,
            found_edit=self._is_edited(release, name),
        )

    def _is_edited(self, release, name):
        """True if the very object that the release committed has been edited. None if unsure."""
        obj = self.objects.get(name)
        if obj is None or obj["subjects"] == SUBJECTS:
            return False
        is_own = self.committed[release].get(name) == uid(obj) and name not in self.disturbed
        return True if is_own and claims(obj) == [release] else None

    def _has_yielded(self, release, name, answer):
        """True if it stays as a release that shares it declares it, rather than be replaced."""
        return self.claimants(name) - {release} and f"/{name}: stays as" in answer.reason

    def _may_have_deleted(self, release, name, target):
        found, before = role(self.objects[name]), self.declared.get(release, NOTHING)
        is_unlike_before = name in before.objects and before.objects[name].role != found
        if is_unlike_before and not self.refusal(release, before, name):
            return True
        others = {self.declared[r].objects[name].role for r in self.claimants(name) - {release}}
        if name in target.objects:
            is_handed_back = name in self.disturbed and name not in before.objects
            return target.objects[name].role != found or (is_handed_back and others - {found})
        is_owned = self.histories[name].is_created or before.takes
        return release in self.claimants(name) and (others != {found} if others else is_owned)

    def _claim(self, release, name):
        if name not in self.objects:
            self.adopted.discard((release, name))
            self.histories[name] = History(is_created=True)
        elif release not in self.claimants(name):
            self.adopted.add((release, name))
            if not self.claimants(name):
                earlier = self.histories[name]
                is_created = earlier.is_created and self.is_open(release, name)
                found = (Version.of(self.objects[name]), earlier)
                self.histories[name] = History(is_created, found=found)
        self.histories[name].claimants.add(release)

    def _hand_back(self, release, name, answer, after):
        assert name in after, f"{name} was deleted, though another release claims it"
        self.claimants(name).remove(release)
        if f"/{name}: could not go back" in answer.reason:
            versions = [self.declared[each].objects[name] for each in self.claimants(name)]
            is_marked = any(each.keep for each in (*versions, Version.of(self.objects[name])))
            is_own = self.is_alone(release, name) and self.histories[name].is_created
            assert is_marked or not is_own or name in self.disturbed, f"{name} was not handed back"
            self.astray[name] = uid(after[name])

    def _let_go(self, release, name, before, declaration, answer, after, undoes):
        history, was = self.histories[name], Version.of(self.objects[name])
        history.claimants.clear()
        is_told = before.takes and (declaration or before).takes
        is_owned = history.is_created or (is_told and not undoes)
        is_spared = undoes and history.is_created and (release, name) in self.adopted
        is_marked = before.objects[name].keep or (was.keep and is_owned)
        # The undo of a Create gives back what it found, whatever that Create had marked.
        is_kept = is_marked and (declaration is not None or not undoes or is_owned > is_spared)
        is_kept = is_kept or (declaration is not None and not declaration.prune)
        if is_spared and not is_kept and name not in after:
            # The Create that made it has been undone too.
            assert declaration is None and self.undone_makers & {uid(self.objects[name])}, name
            return
        if is_spared and not is_kept:
            assert why_kept(answer, name), f"{name} stays, and is not reported"
            versions = [was, *history.found[:1]] if history.found else [was]
            assert Version.of(after[name]) in versions, f"{name} is neither as found nor intact"
            history.keeper = stack_of(release)
            return
        if is_owned and not is_kept:
            assert name not in after, f"{name} is left, though nothing keeps it"
            return
        assert name in after, f"{name} was deleted, though it had to stay"
        assert why_kept(answer, name), f"{name} stays, and is not reported"
        if not is_kept and history.found is None:
            history.keeper = stack_of(release) if KEPT in marks(after[name]) else None
        elif is_kept or history.found[0].role != was.role:
            assert Version.of(after[name]) == was, f"{name} was kept, but not intact"
            history.keeper = stack_of(release)
        else:
            version, self.histories[name] = history.found
            assert Version.of(after[name]) == version, f"{name} was not given back as found"

    def _shows(self, name, obj, version):
        if self.histories[name].is_created:
            return Version.of(obj) == version
        return role(obj) == version.role and labels(obj).items() >= version.labels.items()

    def _settle(self, release, after, touched):
        for name in (self.objects.keys() | after.keys()) - touched:
            assert self.objects.get(name) == after.get(name), f"{name} is no part of the request"
        made = (name for name in after if uid(after[name]) != uid_in(self.objects, name))
        self.makers |= {uid(after[name]): stack_of(release) for name in made}
        self.objects = after
        self.histories = {name: self.histories[name] for name in after}
        for holder, declaration in self.declared.items():
            assert declaration.objects.keys() <= {*after, *self.disturbed}, f"{holder} misses one"
        for name, obj in after.items():
            self._check_marks(name, obj)
        self.disturbed -= {name for name in touched if self._has_caught_up(release, name)}

    def _has_caught_up(self, release, name):
        if not (holders := self.holders(name)):
            return True
        obj = self.objects.get(name)
        is_recorded = obj and all(self.committed[each][name] == uid(obj) for each in holders)
        return is_recorded and claims(obj)[-1:] == [release] and self.claimants(name) == holders

    def _check_marks(self, name, obj):
        history, holders = self.histories[name], self.holders(name)
        if name in self.disturbed:
            # The release that makes it anew may not know of every other that holds it.
            assert history.claimants <= set(claims(obj)) <= holders, f"{name} has the wrong claims"
            history.claimants = set(claims(obj))
        else:
            assert sorted(claims(obj)) == sorted(holders), f"{name} has the wrong claims"
        keeper = None if history.claimants else history.keeper
        assert marks(obj).get(KEPT) == (keeper and f"{keeper}/{uid(obj)}"), f"{name}'s keeper"
        origin = "created" if history.is_created else "borrowed"
        is_marked = history.claimants or keeper
        assert marks(obj).get(ORIGIN) == (origin if is_marked else None), f"{name}'s origin"
        if holders and name not in self.disturbed and self.astray.get(name) != uid(obj):
            last = self.declared[claims(obj)[-1]].objects[name]
            assert self._shows(name, obj, last), f"{name} is not its last claimant's version"


def _as_marked(obj):
    return History(is_created=marks(obj).get(ORIGIN) == "created", claimants=set(claims(obj)))
