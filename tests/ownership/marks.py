"""Reads what kubestep writes on objects and in answers, and builds objects to fight over."""

from tests.objects import annotated, role_binding

CLAIMS, ORIGIN, KEPT = (f"kubestep.io/{name}" for name in ("claims", "origin", "kept"))


def marks(obj):
    annotations = obj["metadata"].get("annotations", {})
    return {name: annotations[name] for name in (CLAIMS, ORIGIN, KEPT) if name in annotations}


def claims(obj):
    return [claim for claim in marks(obj).get(CLAIMS, "").split(",") if claim]


def releases(*resources):
    return [resource.release for resource in resources]


def labels(obj):
    return obj["metadata"].get("labels", {})


def role(obj):
    return obj["roleRef"]["name"]


def binding(name, namespace, role_name="view", **label_values):
    """Its role is immutable, and its labels are not."""
    obj = role_binding(name, role_name, namespace)
    return obj | {"metadata": obj["metadata"] | ({"labels": label_values} if label_values else {})}


def marked_to_keep(obj):
    return annotated(obj, {"kubestep.io/delete": "keep"})


def ok(answer):
    assert answer.ok, answer.reason
    return answer


def failed(answer):
    assert not answer.ok, f"It succeeded: {answer.reason}"
    return answer


def why_kept(answer, name):
    """What the answer says after `<name> was kept:`, or None."""
    _, found, rest = answer.reason.partition(f"/{name} was kept: ")
    return rest.partition(". ")[0] if found else None
