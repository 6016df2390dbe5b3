"""Asks the server why an apply was refused, since its wording cannot be relied on.

| a dry-run PUT | a dry-run create | so                                                    |
|---------------|------------------|-------------------------------------------------------|
| is accepted   |                  | only fields left over from before are in the way      |
| is refused    | already exists   | the change is immutable, and the replacement is valid |
| is refused    | is refused       | the manifest is wrong                                 |
"""

import re
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy

from kubestep.kube.client.failures import AlreadyExistsError, Cause, ForbiddenError, InvalidError
from kubestep.kube.client.reader import Reader
from kubestep.kube.writer import Writer
from kubestep.model.errors import ConflictError, KubestepError, RejectedError
from kubestep.model.fields import adaptations, fieldsets, managers
from kubestep.model.fields.differences import is_within
from kubestep.model.fields.fieldsets import Path
from kubestep.model.objects.identity import Identity, Object, annotations_of
from kubestep.model.objects.kinds import CLAIM, CRD, SERVICE, kind_of
from kubestep.model.objects.lookup import mappings_at, text_at
from kubestep.model.objects.ownership import is_terminating
from kubestep.model.objects.resources import Resource

_CLUSTER_IP = ("f:spec", "f:clusterIP")
_ACCOUNT, _ACCOUNT_TOKEN = (
    "kubernetes.io/service-account.name",
    "kubernetes.io/service-account-token",
)
_PODS = Resource("v1", "Pod", "pods", True)


def unspoken_refusal(
    body: Object, live: Object, dropped_by: Callable[[Object], set[Path]]
) -> InvalidError | None:
    """Returns a refusal for a change that the server accepts, though it cannot work."""
    # The token stays that of the old account, so its controller deletes the Secret.
    accounts = {annotations_of(each).get(_ACCOUNT) for each in (body, live)}
    if body.get("type") == _ACCOUNT_TOKEN and len(accounts) > 1:
        cause = Cause(f"metadata.annotations.{_ACCOUNT}", "is immutable")
        return InvalidError("is another account's token", "schema", [cause])
    # It would stay headless.
    is_dropped = kind_of(body) == SERVICE and _CLUSTER_IP in dropped_by(body)
    stays_headless = text_at(live, "spec", "clusterIP") == "None" and (
        text_at(body, "spec", "type") != "ExternalName"
    )
    if is_dropped and stays_headless:
        return InvalidError("is headless", "schema", [Cause("spec.clusterIP", "is immutable")])
    return None


def in_place_body(
    body: Object,
    live: Object,
    refusal: RejectedError,
    taken_over: tuple[str, ...],
    blocks: set[Path],
) -> Object:
    """Returns the declaration as a whole object, with the fields of others.

    Those beside a fault are left out, and so are those within `blocks`.
    """
    causes = refusal.causes if isinstance(refusal, InvalidError) else []
    faulty = {tuple(re.sub(r"\[.*?\]", "", cause.field).split("."))[:-1] for cause in causes}
    foreign = fieldsets.owned(live, managers.other_than(*taken_over))
    foreign = {path for path in foreign if blocks.isdisjoint(fieldsets.parents_of([path]))}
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
    """A Service's node ports would collide with those that it holds itself.

    One that is wrong for another reason, for its type or by being used twice, stays to be refused.
    """
    service_type = text_at(body, "spec", "type")
    if kind_of(body) != SERVICE or service_type not in ("NodePort", "LoadBalancer"):
        return body
    probe = deepcopy(body)
    spec, held = (
        probe["spec"],
        {port.get("nodePort") for port in mappings_at(live, "spec", "ports")},
    )
    held.add(live["spec"].get("healthCheckNodePort"))
    freed: set[tuple[int | None, str]] = set()
    for port in mappings_at(spec, "ports"):
        use = port.get("nodePort"), port.get("protocol", "TCP")
        if use[0] in held and use not in freed:
            port.pop("nodePort", None)
            freed.add(use)
    has_health_check = (service_type, spec.get("externalTrafficPolicy")) == (
        "LoadBalancer",
        "Local",
    )
    if has_health_check and spec.get("healthCheckNodePort") in held - {p for p, _ in freed}:
        spec.pop("healthCheckNodePort", None)
    return probe


def check_unused(live: Object, reader: Reader) -> None:
    """Raises if a pod uses the claim, which would then stay terminating."""
    claim, pods = Identity.of(live), []
    if claim.group_kind == CLAIM:
        with suppress(ForbiddenError):
            pods = reader.select(_PODS, claim.namespace)
    for pod in pods:
        volumes = mappings_at(pod, "spec", "volumes")
        names = [text_at(volume, "persistentVolumeClaim", "claimName") for volume in volumes]
        if claim.name in names and pod["spec"].get("nodeName") and not is_terminating(pod):
            raise KubestepError(
                f"has to be replaced, but is in use by {Identity.of(pod)}. "
                "Remove the pods that use it in an update of their own first."
            )


def remedy(body: Object, live: Object) -> str:
    """Returns what to do about a refusal that needs no replacement, or "" if nothing else helps."""
    stranded = adaptations.stranded_versions(body, live) if kind_of(body) == CRD else []
    if not stranded:
        return ""
    return (
        f"Instances may still be stored as {', '.join(stranded)}. Keep that version in the CRD, "
        "with `storage: false`, and migrate them first: write each back with `kubectl get -o json "
        "| kubectl replace -f -`, then take it out of `status.storedVersions` with `kubectl patch "
        "--subresource status`."
    )


def immutable_fields(refusal: RejectedError, body: Object, live: Object) -> str:
    """Returns a sentence that names the fields, with the server's words if they help."""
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
    # One field may be faulted twice, by its whole path and by its last part.
    named = [name for name in dict.fromkeys(fields) if f"spec.{name}" not in fields]
    message = causes[0].message
    is_telling = not re.search("immutable|forbidden|cannot change", message, re.IGNORECASE)
    words = f" ({message.rpartition(': ')[2].rstrip('.')})" if is_telling else ""
    return f"{', '.join(named)} cannot be changed in place{words}."
