"""Asks the server why an apply was refused, since its wording cannot be relied on.

| a dry-run PUT | a dry-run create | so                                                    |
|---------------|------------------|-------------------------------------------------------|
| is accepted   |                  | only fields left over from before are in the way      |
| is refused    | already exists   | the change is immutable, and the replacement is valid |
| is refused    | is refused       | the manifest is wrong                                 |
"""

import re
from contextlib import suppress
from copy import deepcopy

from kubestep.drivers.kubernetes.failures import AlreadyExistsError, InvalidError
from kubestep.drivers.kubernetes.writing import Writer
from kubestep.model import fieldsets, managers
from kubestep.model.differences import is_within
from kubestep.model.errors import ConflictError, RejectedError
from kubestep.model.fieldsets import Path
from kubestep.model.identity import Identity, Object


def in_place_body(
    body: Object, live: Object, refusal: RejectedError, taken_over: tuple[str, ...]
) -> Object:
    """The declaration as a whole object, with others' fields but for those beside a fault."""
    causes = refusal.causes if isinstance(refusal, InvalidError) else []
    faulty = {tuple(re.sub(r"\[.*?\]", "", cause.field).split("."))[:-1] for cause in causes}
    foreign = fieldsets.owned(live, managers.other_than(*taken_over))
    whole = fieldsets.graft(body, live, {p for p in foreign if not _is_beside(p, body, faulty)})
    ours = fieldsets.owned(live, managers.named(*taken_over))
    # Metadata that nobody owns, such as a finalizer that the server added, stays too.
    metadata = fieldsets.revert({"metadata": live["metadata"]}, {}, _in_metadata(ours), foreign)
    for name, value in metadata["metadata"].items():
        if isinstance(value, dict):
            whole["metadata"][name] = value | (whole["metadata"].get(name) or {})
        elif name != "managedFields":
            whole["metadata"].setdefault(name, value)
    return whole


def _in_metadata(paths: set[Path]) -> set[Path]:
    return {path for path in paths if path[0] == "f:metadata"}


def _is_beside(path: Path, body: Object, faulty: set[tuple[str, ...]]) -> bool:
    """Whether the field lies in a part that the server faulted and that the manifest declares."""
    names: tuple[str, ...] = ()
    for length, step in enumerate(path[1:], 1):
        if path[length - 1].startswith("f:"):
            names += (path[length - 1][2:],)
        # A fault directly under `spec` would otherwise sweep away everything of everyone else's.
        if len(names) > 1 and names in faulty and step.startswith("f:"):
            return fieldsets.value_at(body, path[:length]) is not fieldsets.ABSENT
    return False


def validate_replacement(writer: Writer, body: Object, live: Object) -> None:
    """Raises unless the only thing wrong with creating `body` is that its name is taken."""
    with suppress(AlreadyExistsError):
        writer.try_create(_without_own_allocations(body, live))
        raise ConflictError("It was deleted while it was being compared.")


def _without_own_allocations(body: Object, live: Object) -> Object:
    """A Service's ports and addresses would collide with those that it holds itself."""
    if Identity.of(body).group_kind != ("", "Service") or not isinstance(body.get("spec"), dict):
        return body
    probe, held = deepcopy(body), live["spec"]
    spec = probe["spec"]
    node_ports = {port.get("nodePort") for port in held.get("ports", [])}
    for port in spec.get("ports") or []:
        if port.get("nodePort") in node_ports:
            port.pop("nodePort", None)
    for name in ("clusterIP", "clusterIPs", "healthCheckNodePort"):
        if spec.get(name) == held.get(name) and spec.get(name) not in ("None", ["None"]):
            spec.pop(name, None)
    return probe


def immutable_fields(refusal: RejectedError, body: Object, live: Object) -> str:
    """A sentence that names the fields, with the server's words where they add something."""
    causes = refusal.causes if isinstance(refusal, InvalidError) else []
    fields: list[str] = []
    for field, message in causes:
        if field == "spec" and isinstance(spec := body.get("spec"), dict):
            # The server faults the whole spec, and lists the parts that may change.
            changed = [k for k, v in spec.items() if not is_within(v, live["spec"].get(k))]
            fields += [f"spec.{key}" for key in changed if f"'{key}'" not in message] or [field]
        elif field not in ("", "<nil>"):
            fields.append(field)
    if not fields:
        return f"cannot be changed in place ({refusal})."
    named = ", ".join(dict.fromkeys(fields))
    words = causes[0].message.rpartition(": ")[2].rstrip(".")
    is_telling = not re.search("immutable|forbidden|cannot change", words, re.IGNORECASE)
    return f"{named} cannot be changed in place{f' ({words})' if is_telling else ''}."
