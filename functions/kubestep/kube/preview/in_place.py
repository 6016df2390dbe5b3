"""Previews the two ways to change an object in place: an apply, and an update of all of it.

An apply alone does not make an object equal its declaration. So the dry run's reply is checked, and
the writes are extended to take over fields from other managers and to clear away what history left.
"""

from contextlib import suppress
from typing import Any

from kubestep.kube.client.conditional import with_metadata
from kubestep.kube.client.reader import is_partial
from kubestep.kube.preview import drafts, immutability
from kubestep.kube.preview.concessions import fewest
from kubestep.kube.preview.drafts import Draft
from kubestep.kube.preview.leftovers import Leftovers
from kubestep.kube.writer import Writer, apply_of, marked
from kubestep.model.errors import RejectedError
from kubestep.model.fields import adaptations, comparison, fieldsets, managers, stale_managers
from kubestep.model.fields.differences import content_of, differences
from kubestep.model.fields.fieldsets import ABSENT, Path
from kubestep.model.fields.last_applied import last_applied
from kubestep.model.fields.managers import MANAGER, MARK_PATHS
from kubestep.model.objects.annotations import KEPT, is_bundled_crd
from kubestep.model.objects.identity import Object, annotations_of
from kubestep.run.desired import ONLY_OWNERS, Desired, Preview

Writes = list[dict[str, Any]]


class InPlace:
    """Tries bodies on one live object. A refused way raises RejectedError, or returns None."""

    def __init__(self, desired: Desired, live: Object, draft: Draft, writer: Writer) -> None:
        self._desired, self._live, self._draft, self._writer = desired, live, draft, writer
        self._manager = writer.manager_for(desired.entry)
        self._declared = desired.body
        tools = desired.tools_taken_over if desired.takes_over else ()
        self._ours = (self._manager, *tools)
        self._before = desired.bodies_before
        self._incidental = self._incidental_fields()
        entries = fieldsets.managers_of(live)
        entries = managers.disowning(entries, self._incidental, managers.is_own_update)
        seen, wanted = with_metadata(live, {"managedFields": entries}), [draft.body]
        if desired.takes_over and desired.leg.settings.shared_with_tools:
            # As `kubectl apply` does, it drops what the last apply declared, and nothing else.
            seen = with_metadata(live, {"managedFields": managers.apart_from_kubectl(entries)})
            wanted += map(adaptations.normalized, filter(None, [last_applied(live)]))
        declared = marked(self._declared, desired.entry)
        self._leftovers = Leftovers(declared, self._before, seen, writer)
        wanted += self._before if desired.is_remade else []
        takes = desired.takes_over or (desired.is_remade and not desired.keeps_hot_fix)
        taken = managers.taken_over(seen, wanted, tools) if takes else entries
        # It is so even once the fields are ours, after a conflict has cut the takeover short.
        self._is_first = desired.takes_over and not desired.before
        if (self._is_first or taken != entries) and not is_partial(live):
            defaults = self._leftovers.defaults_of_others(draft.body)
            taken = managers.disowning(taken, defaults, managers.is_rival_update)
        self._takes = taken != entries or any(map(managers.named(*tools), entries))
        # The object with the managers that it will have by the time of the apply.
        self._owned = with_metadata(live, {"managedFields": taken})

    def _incidental_fields(self) -> set[Path]:
        """An update of the whole object also comes to own defaults and what webhooks added."""
        if not self._before:
            return set()
        paths = fieldsets.owned(self._live, managers.is_own_update) - MARK_PATHS
        paths |= fieldsets.parents_of(paths)
        for version in (self._declared, *self._before):
            paths = fieldsets.lacking(version, paths)
        return paths

    def by_apply(self, body: Object) -> Preview:
        """Returns the preview of an apply."""
        desired, live = self._desired, self._live
        # Only a dry run shows what a dropped field leaves behind.
        is_plain = drafts.needs_only_metadata(desired.entry.identity)
        if not desired.validate:
            if not is_plain and self._no_longer_applied(body):
                with suppress(RejectedError):
                    return self._checked(body)
            return self.unvalidated(body)
        if is_partial(live):
            return self._result(self._applying(body), body, self._dry_run(body))
        if self._is_as_last_applied(body):
            draft = self._draft
            return Preview(
                "unchanged", warnings=list(draft.warnings), repeatable=draft.is_repeatable
            )
        return self._checked(body)

    def unvalidated(self, body: Object) -> Preview:
        """Returns the preview of an apply that no dry run has tried."""
        if not is_partial(self._live) and self.has_nothing_to_write(body):
            return Preview("unchanged", warnings=list(self._draft.warnings))
        return self._result(self._applying(body), body, None)

    def by_put(self, body: Object, refusal: RejectedError) -> Preview | None:
        """Returns the preview of an update of the whole object, which can drop others' fields."""
        suspects = self.made_by_the_server(comparison.differing(body, self._live))
        mutated = self._leftovers.changed_on_create(suspects, body)
        body = fieldsets.overlaid(body, self._live, mutated)

        def without(blocks: set[Path]) -> Preview | None:
            whole = immutability.in_place_body(body, self._owned, refusal, self._ours, blocks)
            if (after := self._tried(whole)) is None:
                return None
            given_up = self.given_up(body)
            mended = self._leftovers.completed(whole, after, given_up)
            if mended != whole and (better := self._tried(mended)):
                whole, after = mended, better
            return self._putting(whole, body, after)

        if result := without(set()):
            return result
        foreign = fieldsets.parents_of(
            fieldsets.owned(self._owned, managers.other_than(*self._ours))
        )
        # A block that the release has dropped may not be able to stand on others' fields alone.
        dropped = comparison.dropped_blocks(self.dropped(body), body) & foreign
        blocks = dropped | comparison.rival_items(body, self._live, foreign)
        if not (blocks and without(blocks)):
            return None
        needed = fewest(blocks, lambda some: without(some) is not None)
        if (result := without(needed)) and (rivals := needed - dropped):
            result.warnings.append(
                f"removed {fieldsets.spell_all(rivals)}, which clashed with the declaration."
            )
        return result

    def has_nothing_to_write(self, body: Object) -> bool:
        """True if the field managers show that nobody has changed what is declared as before."""
        desired = self._desired
        if desired.marks_differ or self._takes or self._no_longer_applied(body):
            return False
        differing = comparison.differing(body, self._live)
        return desired.is_as_committed and differing == self.made_by_the_server(differing)

    def as_before(self, paths: set[Path]) -> set[Path]:
        """Returns those of the paths for which the same value was asked of this very object."""
        put_back = (each.paths for each in self._desired.put_back)
        return comparison.as_before(paths.difference(*put_back), self._declared, self._before)

    def made_by_the_server(self, differing: set[Path]) -> set[Path]:
        """Whoever changes a field takes it over, so one that is ours was changed on its way in."""
        ours = fieldsets.owned(self._live, managers.named(self._manager))
        ours -= fieldsets.owned(self._live, managers.other_than(self._manager))
        return self.as_before(differing & ours - {adaptations.REPLICAS})

    def returnable(self, body: Object, found: Object) -> set[Path]:
        """Returns the fields that the release holds and drops, to be given their found values.

        After a takeover, defaults are left to the server, which may derive others from them.
        """
        paths = fieldsets.lacking(body, fieldsets.owned(self._owned, managers.named(self._manager)))
        if self._manager != MANAGER or self._desired.keeps_found_defaults:
            return paths
        return paths - self._leftovers.defaults_among(paths, found)

    def dropped(self, body: Object) -> set[Path]:
        """Returns the fields that the release holds or takes over, and the body lacks."""
        ours = managers.owned_once_folded(self._owned, self._ours)
        return fieldsets.lacking(marked(body, self._desired.entry), ours)

    def given_up(self, body: Object) -> set[Path]:
        """Returns the dropped fields, and those whose value has become `null` or `""`."""
        blank = comparison.left_blank(self._live, [body]) if self._before else set()
        return self.dropped(body) | (blank - self.as_before(blank))

    def as_declared_before(self) -> Object:
        """Returns the release's own fields of the live object, without any default."""
        live = self._live
        stub = {key: live[key] for key in ("apiVersion", "kind")}
        names = {k: v for k, v in live["metadata"].items() if k in ("name", "namespace")}
        ours = fieldsets.owned(live, managers.named(*self._ours))
        return fieldsets.graft(stub | {"metadata": names}, live, ours) if ours else live

    def _is_as_last_applied(self, body: Object) -> bool:
        """True if only its status, or fields of others, have changed since this very apply.

        A dry run would say the same, which for a large CRD takes the server a second.
        """
        desired, live = self._desired, self._live
        # A chart's CRD is nobody's, so no record says what was applied to it before.
        is_known = desired.before or (is_bundled_crd(body) and not self._is_first)
        if not is_known or self._is_new or desired.marks_differ or self._takes:
            return False
        is_own = self._manager == MANAGER and desired.entry.found is None
        if not is_own or stale_managers.last_applied_at(live, MANAGER) != body["apiVersion"]:
            return False
        return not self.dropped(body) and comparison.is_as_applied(body, live)

    def _checked(self, body: Object) -> Preview:
        desired, live, after = self._desired, self._live, self._dry_run(body)
        suspects = self.made_by_the_server(comparison.differing(body, live))
        if mutated := self._leftovers.changed_on_create(suspects, after):
            body = fieldsets.overlaid(body, live, mutated)
            after = self._dry_run(body)
        if (self._is_new or self._is_first or self._takes) and self._manager == MANAGER:
            found = desired.entry.found if desired.keeps_found_defaults else None
            theirs = fieldsets.overlaid(found.object, {}, self._incidental) if found else {}
            whole = self._leftovers.corrected(body, after, self.given_up(body), theirs)
            mended = self._tried(whole) if whole else None
            if whole and mended and content_of(mended) != content_of(after):
                return self._putting(whole, body, mended)
        return self._result(self._applying(body), body, after)

    @property
    def _is_new(self) -> bool:
        return any(version != self._desired.entry.object for version in self._desired.before)

    def _dry_run(self, body: Object) -> Object:
        live, entry = self._live, self._desired.entry
        after = self._writer.apply(marked(body, entry), live, self._manager, dry_run=True)
        if not self._fold(body):
            return after
        # A dry run cannot fold, so what the fold removes is tried as an update of its own.
        foreign = fieldsets.owned(after, managers.other_than(*self._ours))
        foreign &= fieldsets.owned(self._owned, managers.other_than(*self._ours))
        # As in an apply, an empty list stays, and a map goes with its last field.
        dropped = {path for path in self.dropped(body) if fieldsets.value_at(live, path) != []}
        applied = self._applied(after) - fieldsets.parents_of(dropped)
        pared = fieldsets.revert(after, {}, dropped, foreign | applied)
        result = self._writer.put(pared, live, self._manager, dry_run=True)
        return with_metadata(result, {"managedFields": self._managers_after_fold(after)})

    def _managers_after_fold(self, after: Object) -> list[fieldsets.Manager]:
        is_ours = managers.named(*self._ours)
        others = [entry for entry in fieldsets.managers_of(self._owned) if not is_ours(entry)]
        return [*filter(self._is_our_apply, fieldsets.managers_of(after)), *others]

    def _applying(self, body: Object) -> Writes:
        return [*self._fold(body), apply_of(self._desired.entry, body)]

    def _tried(self, whole: Object) -> Object | None:
        whole = marked(whole, self._desired.entry)
        try:
            return self._writer.put(whole, self._live, self._manager, dry_run=True)
        except RejectedError:
            return None

    def _putting(self, whole: Object, body: Object, after: Object) -> Preview:
        entry, live = self._desired.entry, self._live
        writes = self._fold(body)
        # The apply would remove again a field that was declared empty, and that others have filled.
        blank = comparison.left_blank(live, self._before)
        values = ((path, fieldsets.value_at(whole, path)) for path in self.dropped(body))
        if emptied := {p for p, it in values if _has_fields(it) or (p in blank and it != ABSENT)}:
            entries = managers.folded(self._owned, self._ours)
            entries = managers.disowning(entries, emptied, managers.named(MANAGER))
            whole = with_metadata(whole, {"managedFields": entries})
        writes += [{"verb": "put", "body": whole}, apply_of(entry, body)]
        result = self._result(writes, body, after, disowns=bool(emptied))
        foreign = fieldsets.owned(live, managers.other_than(self._manager))
        result.displaced |= fieldsets.lacking(whole, foreign)
        return result

    def _fold(self, body: Object) -> Writes:
        """kubestep's own patches and updates leave entries too, which matter once a field goes."""
        if self._manager != MANAGER:
            return []
        # Its incidental fields are in the way only of a new declaration.
        updated = fieldsets.owned(
            self._live if self._is_new else self._owned, managers.is_own_update
        )
        in_the_way = updated and fieldsets.lacking(marked(body, self._desired.entry), updated)
        if not (self._takes or in_the_way):
            # No apply would remove the mark of a kept object if some other manager owns it.
            return [{"verb": "mark"}] if KEPT in annotations_of(self._live) else []
        entries = managers.folded(self._owned, self._ours) or [managers.of_claims(body)]
        return [{"verb": "mark", "metadata": {"managedFields": entries}}]

    def _result(
        self, writes: Writes, body: Object, after: Object | None, *, disowns: bool = False
    ) -> Preview:
        desired, live, draft = self._desired, self._live, self._draft
        result = Preview("configured", writes, warnings=list(draft.warnings))
        result.repeatable = draft.is_repeatable
        if is_partial(live):
            return result
        result.displaced = self.dropped(body) - MARK_PATHS
        if after is not None and desired.entry.found:
            # The server drops some by itself, such as those of a Service's earlier type.
            foreign = fieldsets.owned(live, managers.other_than(*self._ours))
            result.displaced |= fieldsets.lacking(after, foreign) - fieldsets.lacking(live, foreign)
        result.warnings += _taken_fields(live, after or body, self._ours)
        if after is not None and content_of(after) == content_of(live):
            # A field newly declared at its default changes nothing yet, but has to become ours.
            is_owned = desired.is_as_committed or self._applied(after) == self._applied(live)
            # Fields that the undone write set at another version may not show at this one.
            last = stale_managers.last_applied_at(live, self._manager)
            if desired.goes_back and last not in ("", body["apiVersion"]):
                result.reason = f"goes back from {last}"
            elif is_owned and not (desired.marks_differ or self._takes or disowns):
                result.effect, result.writes = "unchanged", []
            else:
                result.reason = ONLY_OWNERS
        elif after is not None and desired.explain:
            result.fields = differences(live, after)
        return result

    def _no_longer_applied(self, body: Object) -> set[Path]:
        return fieldsets.lacking(marked(body, self._desired.entry), self._applied(self._live))

    def _applied(self, obj: Object) -> set[Path]:
        return fieldsets.owned(obj, self._is_our_apply)

    def _is_our_apply(self, entry: fieldsets.Manager) -> bool:
        return managers.named(self._manager)(entry) and entry["operation"] == "Apply"


def _has_fields(value: Any) -> bool:
    return isinstance(value, dict | list) and bool(value)


def _taken_fields(live: Object, after: Object, ours: tuple[str, ...]) -> list[str]:
    warnings = []
    # Whoever made a map goes on owning it when all its fields have been taken.
    maps = fieldsets.parents_of(fieldsets.owned(live, bool) | fieldsets.owned(after, bool))
    for entry in filter(managers.other_than(*ours), fieldsets.managers_of(live)):
        taken = [
            path
            for path in set(fieldsets.paths_of(entry)) - maps
            if fieldsets.value_at(after, path) not in (ABSENT, fieldsets.value_at(live, path))
        ]
        if taken:
            warnings.append(f"took {fieldsets.spell_all(taken)} from {entry.get('manager')}.")
    return warnings
