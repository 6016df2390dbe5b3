"""Works out what bringing one object to its declaration takes, by dry runs alone.

An object that neither the release nor anyone else has changed costs no request. One that does not
exist is created, and `updates` previews the rest.
"""

from dataclasses import replace

from kubestep.kube.client.conditional import with_metadata
from kubestep.kube.client.reader import Reader, is_partial
from kubestep.kube.preview import drafts
from kubestep.kube.preview.updates import Update
from kubestep.kube.writer import Writer, apply_of, marked, returning
from kubestep.model.errors import MissingError, RejectedError, TransientError
from kubestep.model.fields import adaptations, fieldsets, managers
from kubestep.model.fields.differences import is_within
from kubestep.model.fields.fieldsets import ABSENT, value_at
from kubestep.model.fields.managers import MANAGER
from kubestep.model.objects.annotations import FAIL, IGNORE, WAIT
from kubestep.model.objects.identity import Object, annotations_of
from kubestep.model.objects.kinds import CRD, is_custom_group
from kubestep.model.objects.ownership import uid_of, version_of
from kubestep.model.readiness import Verdict, assess, with_kind_rules
from kubestep.run.desired import Desired, Preview


def preview(desired: Desired, live: Object | None, reader: Reader, writer: Writer) -> Preview:
    """Returns the writes that the object needs."""
    try:
        result = _writes(desired, live, reader, writer)
    except RejectedError as refusal:
        if not desired.put_back:
            raise
        # The declaration alone is better than an undo that fails.
        result = _writes(replace(desired, put_back=()), live, reader, writer)
        result.warnings.append(f"lacks values that someone else had set: {refusal}")
    if live and not result.writes and _stays_established(desired, live):
        result.verify = False
    return result


def _stays_established(desired: Desired, live: Object) -> bool:
    """A CRD that is ready stays so until it is written, and is megabytes to read again."""
    if desired.entry.identity.group_kind != CRD:
        return False
    rules = annotations_of(with_kind_rules(desired.entry.object, desired.leg.settings.readiness))
    is_plain = not is_partial(live) and rules.keys().isdisjoint((WAIT, FAIL))
    return is_plain and assess(live) == Verdict("ready")


def _writes(desired: Desired, live: Object | None, reader: Reader, writer: Writer) -> Preview:
    if spent := _spent_job(desired, live):
        return spent
    if live is None:
        return _creation(desired, drafts.draft(desired, None, reader, writer), reader, writer)
    is_untouched = desired.committed is not None and desired.committed.version == version_of(live)
    is_shared = desired.takes_over and managers.has_co_owners(live, desired.tools_taken_over)
    is_steady = is_untouched and not (desired.marks_differ or is_shared or desired.put_back)
    if is_steady and desired.is_as_committed and not _lacks_fields(desired, live):
        return Preview("unchanged")
    if not is_steady or not _is_simple(desired, live):
        live = reader.complete(live)
    return Update(desired, live, reader, writer).preview()


def _spent_job(desired: Desired, live: Object | None) -> Preview | None:
    """A Job that has run and expired is not run again, by an update, a rename or an undo."""
    versions = filter(None, (desired.committed, desired.undone_to, desired.predecessor))
    ran = next((version for version in versions if version.digest == desired.entry.digest), None)
    if not (ran and adaptations.expires(desired.entry.object)):
        return None
    if live is None:
        return Preview("unchanged", reason="it has already run", verify=False)
    ownership = desired.entry.ownership
    is_ours_alone = ownership.origin == "created" and len(ownership.claims) == 1
    was_run_anew = desired.committed and any(version != ran.object for version in desired.earlier)
    if desired.goes_back and is_ours_alone and was_run_anew and uid_of(live) != ran.uid:
        return Preview("deleted", reason="its earlier version has already run", verify=False)
    return None


def _creation(desired: Desired, draft: drafts.Draft, reader: Reader, writer: Writer) -> Preview:
    body, home = draft.body, desired.entry.identity.namespace
    sent, is_homeless = marked(body, desired.entry), reader.missing_namespaces.is_all_that_lacks
    if desired.validate and is_homeless(home) and _check_shape_elsewhere(sent, writer):
        raise MissingError.of("Namespace", home)
    try:
        if desired.validate:
            writer.apply(sent, None, MANAGER, dry_run=True, is_last=True)
    except MissingError as missing:
        if missing.kind == "Namespace":
            _check_shape_elsewhere(sent, writer)
        raise
    except RejectedError as refusal:
        if not desired.may_go_unvalidated(refusal):
            raise
    writes = [apply_of(desired.entry, body), *returning(draft.owners)]
    return Preview("created", writes, warnings=draft.warnings, repeatable=draft.is_repeatable)


def _check_shape_elsewhere(body: Object, writer: Writer) -> bool:
    """Raises if the object is malformed, and returns True if it is surely not.

    The rules of `default` say nothing about another namespace, but its schemas do.
    """
    try:
        writer.apply(with_metadata(body, {"namespace": "default"}), None, MANAGER, dry_run=True)
    except (RejectedError, TransientError) as refusal:
        if isinstance(refusal, RejectedError) and refusal.by == "schema":
            raise
        return False
    return True


def _is_simple(desired: Desired, live: Object) -> bool:
    """True if the object's metadata is all that its update has to know."""
    entry = desired.entry
    has_company = fieldsets.owned(live, managers.other_than(MANAGER))
    is_plain = drafts.needs_only_metadata(entry.identity) and entry.found is None
    if not is_plain or has_company or desired.explain or IGNORE in annotations_of(entry.object):
        return False
    # A map or list that loses its last declared field takes along what a webhook added to it.
    body = marked(desired.body, entry)
    dropped = fieldsets.lacking(body, fieldsets.owned(live, managers.named(MANAGER)))
    empty = {p for p in dropped for each in desired.before if value_at(each, p) in ({}, [], None)}
    around = (value_at(body, path) for path in fieldsets.parents_of(dropped) | empty)
    return all(value and value is not ABSENT for value in around)


def _lacks_fields(desired: Desired, live: Object) -> bool:
    """True if fields may be missing though nobody has written to the object.

    A CRD that no longer has a field hides it. A rollback of `TakeOwnership` owes what kubectl left.
    """
    declared = {key: value for key, value in desired.body.items() if key != "status"}
    if is_custom_group(desired.entry.identity.group) and not is_within(declared, live):
        return True
    found = desired.entry.found
    return bool(found and desired.is_guest and fieldsets.lacking(live, found.displaced))
