"""Finds the mildest way in which the server lets an existing object reach its declaration.

In turn: an apply; an update of the whole object; either, with fields whose declaration has not
changed left as they are; and last a replacement. So only a change can call for a replacement.
"""

from contextlib import suppress
from functools import cached_property

from kubestep.kube.client.failures import InvalidError
from kubestep.kube.client.reader import Reader, is_partial
from kubestep.kube.preview import drafts, immutability
from kubestep.kube.preview.concessions import fewest
from kubestep.kube.preview.in_place import InPlace
from kubestep.kube.writer import Writer, apply_of, marked, returning
from kubestep.model.errors import KubestepError, RejectedError
from kubestep.model.fields import adaptations, comparison, fieldsets, managers
from kubestep.model.fields.differences import differences
from kubestep.model.fields.fieldsets import Path
from kubestep.model.fields.managers import MANAGER, MARK_PATHS
from kubestep.model.fields.placeholders import is_blank
from kubestep.model.objects.annotations import is_patch, replace_mode
from kubestep.model.objects.identity import Object
from kubestep.ownership import hot_fixes
from kubestep.ownership.replacement import is_frozen
from kubestep.run.desired import Desired, Preview

# Of a field that was taken before, this means that an older CRD now hides it.
_UNKNOWN_FIELD = "field not declared in schema"


class Update:
    """Previews the change of one existing object."""

    def __init__(self, desired: Desired, live: Object, reader: Reader, writer: Writer) -> None:
        self._desired, self._live, self._reader, self._writer = desired, live, reader, writer
        self._is_whole = not is_patch(desired.entry.object)
        self._draft = drafts.draft(desired, live, reader, writer)
        self._in_place = InPlace(desired, live, self._draft, writer)

    def preview(self) -> Preview:
        """Returns the writes. Raises if the server refuses every way."""
        desired, draft = self._desired, self._draft
        if draft.left_alone:
            writes = [{"verb": "mark"}] if desired.marks_differ else []
            return Preview("unchanged", writes, warnings=draft.warnings, repeatable=False)
        is_theirs = desired.is_guest and not desired.goes_back
        if is_theirs and is_frozen(draft.body) and not is_frozen(self._whole):
            raise KubestepError(
                "is someone else's, and `immutable: true` could never be taken back. Deploy it "
                "without that field and with `TakeOwnership: true` first."
            )
        try:
            result = self._as_declared()
        except RejectedError as refusal:
            if not desired.may_go_unvalidated(refusal):
                raise
            result = self._in_place.unvalidated(self._with_found_values(draft.body))
        result.found = draft.found
        if draft.owners and result.effect != "replaced":
            # The managers that are edited are those in the reply to the write before.
            own = result.writes or [apply_of(desired.entry, draft.body)]
            result.effect, result.writes = "configured", [*own, *returning(draft.owners)]
        if draft.hot_fixed:
            result.warnings.append(
                hot_fixes.warning(draft.hot_fixed, is_written=bool(result.writes))
            )
            result.verify = bool(result.writes)
        if yields := self._yields_to_patches():
            own = result.writes or [apply_of(desired.entry, draft.body)]
            result.effect, result.writes, result.repeatable = "configured", [*yields, *own], False
        return result

    @cached_property
    def _whole(self) -> Object:
        return self._reader.complete(self._live)

    def _as_declared(self) -> Preview:
        body = self._draft.body
        returning = self._with_found_values(body)
        if returning != body and not self._unspoken_refusal(returning):
            # What was found may clash with what is declared now, as `value` does with `valueFrom`.
            with suppress(InvalidError):
                return self._by_returning(returning)
        if unspoken := self._unspoken_refusal(body):
            return self._by_replacement(unspoken)
        try:
            return self._in_place.by_apply(body)
        except RejectedError as refusal:
            if is_partial(self._live):
                self._in_place = InPlace(self._desired, self._whole, self._draft, self._writer)
            if self._in_place.has_nothing_to_write(body) and _UNKNOWN_FIELD not in str(refusal):
                return Preview("unchanged", warnings=self._draft.warnings)
            return self._by_put(body, refusal) or self._by_yielding(body, refusal)

    def _unspoken_refusal(self, body: Object) -> RejectedError | None:
        if not self._is_whole:
            return None
        return immutability.unspoken_refusal(body, self._live, self._in_place.given_up)

    def _by_put(self, body: Object, refusal: RejectedError) -> Preview | None:
        return self._in_place.by_put(body, refusal) if self._may_be_immutable(refusal) else None

    def _by_yielding(self, body: Object, refusal: RejectedError) -> Preview:
        """Leaves as they are the fields that differ through no change of their declaration."""
        attempts: dict[frozenset[Path], Preview | RejectedError] = {frozenset(): refusal}

        def outcome(paths: set[Path]) -> Preview | RejectedError:
            if (key := frozenset(paths)) not in attempts:
                yielded = fieldsets.overlaid(body, self._whole, paths)
                try:
                    attempts[key] = self._in_place.by_apply(yielded)
                except RejectedError as again:
                    attempts[key] = self._by_put(yielded, again) or again
            return attempts[key]

        differing = comparison.differing(body, self._whole)
        steady = self._in_place.as_before(differing)
        if not self._desired.before:
            # On an object that is new to the release, only a placeholder is surely no change.
            steady = {path for path in differing if is_blank(fieldsets.value_at(body, path))}
        if isinstance(result := outcome(steady), RejectedError):
            if not self._may_be_immutable(result):
                raise refusal
            return self._by_replacement(result, fieldsets.overlaid(body, self._whole, steady))
        needed = fewest(steady, lambda paths: isinstance(outcome(paths), Preview))
        result = fewer if isinstance(fewer := outcome(needed), Preview) else result
        if stuck := [path for path in needed if not is_blank(fieldsets.value_at(body, path))]:
            result.warnings.append(
                f"{fieldsets.spell_all(stuck)} differs from its declaration, which has not "
                "changed. It stays, since the cluster does not let it be set back in place."
            )
            self._leave_with_their_owners(result, set(stuck))
            result.stuck = set(stuck) - self._in_place.made_by_the_server(set(stuck))
        if self._desired.explain and _UNKNOWN_FIELD in str(refusal):
            hidden = fieldsets.overlaid(self._whole, body, fieldsets.lacking(self._whole, stuck))
            result.fields += differences(self._whole, hidden)
        return result

    def _leave_with_their_owners(self, result: Preview, stuck: set[Path]) -> None:
        """As kubestep's alone, these fields would pass for a webhook's doing, and not for drift."""
        owners = [*filter(managers.other_than(MANAGER), fieldsets.managers_of(self._whole))]
        for metadata in (write.get("metadata", {}) for write in result.writes):
            if entries := metadata.get("managedFields"):
                metadata["managedFields"] = managers.with_owners(entries, owners, stuck)
        result.repeatable = False

    def _may_be_immutable(self, refusal: RejectedError) -> bool:
        # An operator's webhook may guard a field with any status code.
        is_forced = refusal.by == "policy" and self._is_forced()
        return self._is_whole and (isinstance(refusal, InvalidError) or is_forced)

    def _is_forced(self) -> bool:
        desired = self._desired
        return replace_mode(desired.entry.object) == "force" or desired.inverts_replacement

    def _with_found_values(self, body: Object) -> Object:
        """On someone else's object, a field that is no longer declared goes back to what it was."""
        desired = self._desired
        found = self._draft.found or desired.entry.found
        if found is None or not desired.is_guest:
            return body
        paths = self._in_place.returnable(body, found.object)
        paths |= fieldsets.lacking(self._live, found.displaced)
        for patch in desired.patches.values():
            paths = fieldsets.lacking(patch, paths)
        return fieldsets.graft(body, found.object, paths - MARK_PATHS)

    def _by_returning(self, body: Object) -> Preview:
        entry, result = self._desired.entry, self._in_place.by_apply(body)
        disown = apply_of(entry, self._draft.body) | {"verb": "disown"}
        result.writes = [*(result.writes or [apply_of(entry, body)]), disown]
        result.effect, result.repeatable = "configured", False
        return result

    def _yields_to_patches(self) -> list[Object]:
        """A field that leaves this patch goes to another release's patch that has it."""
        patches = self._desired.patches
        dropped = self._in_place.dropped(self._draft.body) if patches else set()
        return [
            {"verb": "yield", "release": release, "body": adaptations.plain_body(patch)}
            for release, patch in patches.items()
            if dropped - fieldsets.lacking(patch, dropped)
        ]

    def _by_replacement(self, refusal: RejectedError, refused: Object | None = None) -> Preview:
        desired, live = self._desired, self._whole
        anew = drafts.draft(desired, None, self._reader, self._writer)
        body = fieldsets.overlaid(anew.body, live, self._draft.hot_fixed)
        if self._draft.autoscaled:
            body = adaptations.with_replicas(body, live["spec"]["replicas"])
        reason = immutability.immutable_fields(refusal, refused or body, live)
        try:
            immutability.validate_replacement(self._writer, marked(body, desired.entry), live)
        except RejectedError as second:
            if (refusal.by, second.by) != ("schema", "policy"):
                raise
            raise RejectedError(f"{reason} A new one is refused too: {second}", "policy") from None
        if self._is_forced():
            immutability.check_unused(live, self._reader)
        return Preview(
            "replaced",
            [apply_of(desired.entry, body), *returning(anew.owners)],
            reason=reason,
            remedy=immutability.remedy(body, live),
            fields=differences(self._in_place.as_declared_before(), body)
            if desired.explain
            else [],
            displaced=self._in_place.dropped(body),
            repeatable=False,
        )
