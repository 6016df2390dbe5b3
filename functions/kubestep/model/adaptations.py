"""Where applying a declaration to the letter would do harm, and what to apply instead."""

import re
from collections.abc import Iterable, Sequence
from decimal import Decimal, InvalidOperation

import yaml

from kubestep.model import fieldsets, managers
from kubestep.model.encoding import encode_base64
from kubestep.model.errors import KubestepError
from kubestep.model.identity import Identity, Object

REPLICAS = ("f:spec", "f:replicas")
TTL = "ttlSecondsAfterFinished"

_QUANTITY = re.compile(r"(.+?)([KMGTPE]i|[mkMGTPE])?")
_UNITS = {"m": Decimal("0.001"), None: Decimal(1)}
_UNITS |= {unit: Decimal(1000**power) for power, unit in enumerate("kMGTPE", 1)}
_UNITS |= {f"{unit}i": Decimal(1024**power) for power, unit in enumerate("KMGTPE", 1)}
_AUTH_KEYS = {"mapRoles": "rolearn", "mapUsers": "userarn"}


def normalized(declared: Object) -> Object:
    """What can be settled without the live object. The declaration itself is left as it is."""
    group_kind = Identity.of(declared).group_kind
    if group_kind == ("", "Secret") and isinstance(declared.get("stringData"), dict):
        # The server moves stringData into data, where a key that is dropped later would stay.
        encoded = {k: encode_base64((v or "").encode()) for k, v in declared["stringData"].items()}
        return _without(declared, "stringData") | {"data": (declared.get("data") or {}) | encoded}
    if group_kind == ("rbac.authorization.k8s.io", "ClusterRole") and declared.get(
        "aggregationRule"
    ):
        return _without(declared, "rules")
    if fieldsets.value_at(declared, REPLICAS) is None:
        return with_replicas(declared, None)
    return declared


def with_replicas(obj: Object, replicas: int | None) -> Object:
    spec = _without(_spec(obj), "replicas")
    return obj | {"spec": spec if replicas is None else spec | {"replicas": replicas}}


def is_scaled_by_a_controller(live: Object) -> bool:
    """`kubectl scale` uses the same subresource, but is an edit by hand, which gets mended."""
    return REPLICAS in fieldsets.owned(
        live,
        lambda entry: (
            entry.get("subresource") == "scale" and not entry["manager"].startswith("kubectl")
        ),
    )


def autoscales(autoscalers: Iterable[Object], workload: Identity) -> bool:
    targets = (_spec(autoscaler).get("scaleTargetRef") or {} for autoscaler in autoscalers)
    return any((t.get("kind"), t.get("name")) == (workload.kind, workload.name) for t in targets)


def leaving_replicas(body: Object, live: Object) -> Object:
    """While the field is still ours, leaving it out would reset it to one."""
    is_ours = REPLICAS in fieldsets.owned(live, managers.named(managers.MANAGER))
    return with_replicas(body, live["spec"]["replicas"] if is_ours else None)


def expires(declared: Object) -> bool:
    is_job = Identity.of(declared).group_kind == ("batch", "Job")
    return is_job and _spec(declared).get(TTL) is not None


def without_expiry(body: Object) -> Object:
    """A Job that deleted itself as soon as it ended would take its outcome with it."""
    return body | {"spec": _without(body["spec"], TTL)}


def expiry_of(declared: Object) -> Object | None:
    return {"spec": {TTL: declared["spec"][TTL]}} if expires(declared) else None


def keeping_size(body: Object, live: Object) -> tuple[Object, str] | None:
    """A claim cannot shrink."""
    path = ("f:spec", "f:resources", "f:requests", "f:storage")
    wanted, actual = fieldsets.value_at(body, path), fieldsets.value_at(live, path)
    if not 0 < _amount(wanted) < _amount(actual):
        return None
    warning = f"stays at {actual} rather than {wanted}, because a volume cannot shrink."
    return fieldsets.revert(body, live, {path}, set()), warning


def stranded_versions(body: Object, live: Object) -> list[str]:
    """Versions in which a CRD's instances are stored, and that the declaration lacks."""
    declared = {version.get("name") for version in _spec(body).get("versions") or []}
    stored = live.get("status", {}).get("storedVersions") or []
    return [version for version in stored if version not in declared]


def keeping_mappings(body: Object, live: Object, earlier: Sequence[Object]) -> Object:
    """aws-auth holds its lists in single strings, to which EKS adds the roles of nodes."""
    data = dict(body.get("data") or {})
    for key, arn in _AUTH_KEYS.items():
        if key not in data and not any(key in (version.get("data") or {}) for version in earlier):
            continue
        ours = {m.get(arn) for version in (body, *earlier) for m in _mappings(version, key)}
        if foreign := [m for m in _mappings(live, key) if m.get(arn) not in ours]:
            merged = _mappings(body, key) + foreign
            is_same = sorted(map(str, merged)) == sorted(map(str, _mappings(live, key)))
            data[key] = live["data"][key] if is_same else yaml.safe_dump(merged, sort_keys=False)
    return body | {"data": data} if data else body


def _mappings(config_map: Object, key: str) -> list[Object]:
    try:
        mappings = yaml.safe_load((config_map.get("data") or {}).get(key) or "[]") or []
    except (yaml.YAMLError, AttributeError):
        mappings = None
    if not isinstance(mappings, list) or not all(isinstance(m, dict) for m in mappings):
        raise KubestepError(
            f"data.{key} is not a YAML list of mappings, here or in the cluster, so the two cannot "
            "be merged. Correct it, or use access entries instead."
        )
    return mappings


def _amount(quantity: object) -> Decimal:
    match = _QUANTITY.fullmatch(str(quantity))
    try:
        amount = Decimal(match[1]) * _UNITS[match[2]] if match else Decimal(0)
    except InvalidOperation:
        return Decimal(0)
    return amount if amount.is_finite() else Decimal(0)


def _spec(obj: Object) -> Object:
    spec = obj.get("spec")
    return spec if isinstance(spec, dict) else {}


def _without(mapping: Object, key: str) -> Object:
    return {name: value for name, value in mapping.items() if name != key}
