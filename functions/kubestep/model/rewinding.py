"""What a borrowed or patched object would look like if kubestep let go of it now."""

from copy import deepcopy

from kubestep.model import fieldsets, managers
from kubestep.model.annotations import BOOKKEEPING
from kubestep.model.differences import content_of
from kubestep.model.fieldsets import Manager, managers_of
from kubestep.model.identity import Identity, Object, annotations_of
from kubestep.model.ownership import Ownership, uid_of
from kubestep.model.record import Found


def first_found(live: Object) -> Found:
    return Found(object={key: value for key, value in live.items() if key != "status"})


def rewound(live: Object, found: Found, manager: str, *, shared_too: bool = False) -> Object:
    """The fields that `manager` holds, back at the values found.

    Whoever changes a field takes it over, so what it still holds is what nobody has touched since.
    """
    held = fieldsets.owned(live, managers.named(manager))
    foreign = fieldsets.owned(live, managers.other_than(manager))
    obj = fieldsets.revert(live, found.object, held, foreign - held if shared_too else foreign)
    obj = fieldsets.graft(obj, found.object, found.displaced)
    others = [entry for entry in managers_of(obj) if not managers.named(manager)(entry)]
    obj["metadata"]["managedFields"] = others
    if manager == managers.MANAGER:
        obj["metadata"]["managedFields"] = _with_earlier_owners(others, found.object)
        obj["metadata"]["annotations"] = _with_earlier_marks(obj, found.object)
    return obj


def refreshed(live: Object, found: Found, manager: str) -> Found:
    """A field that the release starts to set later must return to the value that it has now."""
    obj = rewound(live, found, manager, shared_too=True)
    displaced = sorted(fieldsets.lacking(live, found.displaced))
    return Found(object=first_found(obj).object, displaced=displaced)


def revived(found: Found) -> Object:
    obj = content_of(found.object)
    if Identity.of(obj).group_kind == ("batch", "Job") and not obj["spec"].get("manualSelector"):
        # The server derives these from the Job's uid, and refuses those of another.
        obj = deepcopy(obj)
        obj["spec"].pop("selector", None)
        for metadata in (obj["metadata"], obj["spec"]["template"].get("metadata", {})):
            labels = metadata.get("labels", {})
            metadata["labels"] = {k: v for k, v in labels.items() if "controller-uid" not in k}
    return obj


def _with_earlier_owners(current: list[Manager], found: Object) -> list[Manager]:
    """kubectl gets its fields back, so that a later takeover still knows which ones it left."""
    entries = {_key(entry): entry for entry in current}
    for entry in managers_of(found):
        if managers.named(managers.MANAGER, *managers.KUBECTL_MANAGERS)(entry):
            now = entries.get(_key(entry), {}).get("fieldsV1", {})
            entries[_key(entry)] = entry | {"fieldsV1": fieldsets.union(now, entry["fieldsV1"])}
    return list(entries.values())


def _key(entry: Manager) -> tuple[str, ...]:
    return tuple(
        entry.get(part, "") for part in ("manager", "operation", "apiVersion", "subresource")
    )


def _with_earlier_marks(obj: Object, found: Object) -> dict[str, str]:
    earlier = Ownership.of(found).model_copy(update={"claims": []}).marks(uid_of(obj))
    own = {name: text for name, text in annotations_of(obj).items() if name not in BOOKKEEPING}
    return own | {name: text for name, text in earlier.items() if text is not None}
