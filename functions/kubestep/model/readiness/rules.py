"""The user's own rules: `kubestep.io/wait`, `kubestep.io/fail` and the `Readiness` property.

The property is turned into the annotations before an object is judged, so there is one way to
read a rule, and an object's own annotation wins.
"""

import re
from collections.abc import Mapping

from kubestep.model.objects import kinds
from kubestep.model.objects.annotations import FAIL, WAIT
from kubestep.model.objects.identity import Object, annotations_of
from kubestep.model.objects.jsonpath import printed
from kubestep.model.objects.lookup import mapping_at
from kubestep.model.objects.wait_rule import ConditionRule, JsonPathRule
from kubestep.model.readiness.status import UNOBSERVED, condition, described, holds, is_behind

# A path can reach anything, so what it found is shown only if it looks like a phase or a count.
_PLAIN_WORD = re.compile(r"[A-Za-z]{1,24}|[0-9]{1,6}")


def with_kind_rules(obj: Object, readiness: Mapping[str, Mapping[str, str]]) -> Object:
    """Return the object with its kind's `Readiness` rules as annotations, where it has none."""
    group, kind = kinds.kind_of(obj)
    names = [] if kinds.is_custom_group(group) else [kind]
    rules = {
        annotation: entry[key]
        for name in (*names, f"{kind}.{group or 'core'}")
        for key, annotation in (("Wait", WAIT), ("Fail", FAIL))
        if key in (entry := readiness.get(name, {}))
    }
    if not rules:
        return obj
    return obj | {"metadata": obj["metadata"] | {"annotations": rules | annotations_of(obj)}}


def reads_status(rule: ConditionRule | JsonPathRule) -> bool:
    """True if the rule looks at what a controller reports."""
    return isinstance(rule, ConditionRule) or "status" in str(rule.path)


def failure(rule: ConditionRule | JsonPathRule, live: Object) -> str:
    """Return how a fail rule is met, in the operator's own words, or "" if it is not."""
    if is_behind(live, live.get("status")):
        return ""
    if isinstance(rule, ConditionRule):
        return "" if _unmet_condition(rule, live) else described(condition(live, rule.name))
    found = [each for each in rule.path.find(live) if each not in (None, "", [], {})]
    # One failed part is enough, where a wait rule asks for all.
    if not any(rule.value is None or printed(each).strip() == rule.value.strip() for each in found):
        return ""
    if kinds.kind_of(live) == kinds.SECRET:
        return f"{rule.path} has the value that fails it"
    met = f"{rule.path} is {'set' if rule.value is None else rule.value}"
    if not kinds.is_custom_group(kinds.kind_of(live)[0]):
        return met
    from kubestep.model.readiness.custom.fields import explanation

    told = explanation(mapping_at(live, "status"))
    if rule.value is None and reads_status(rule):
        told = explanation({"message": found}) or told
    return "; ".join(filter(None, [met + told, _complaint(live)]))


def unmet(rule: ConditionRule | JsonPathRule, live: Object) -> str:
    """Return what a wait rule still waits for, or "" if it holds."""
    if is_behind(live, live.get("status")):
        return UNOBSERVED
    if isinstance(rule, ConditionRule):
        return _unmet_condition(rule, live)
    lack = _unmet_path(rule, live)
    if lack and kinds.is_custom_group(kinds.kind_of(live)[0]) and (trouble := _complaint(live)):
        return f"{lack}; {trouble}"
    return lack


def _complaint(live: Object) -> str:
    # Slow to load, and most releases have no custom resource.
    from kubestep.model.readiness.custom.conditions import complaint

    return complaint(live)


def _unmet_condition(rule: ConditionRule, live: Object) -> str:
    report = condition(live, rule.name)
    if not report:
        return f"has no condition {rule.name} yet"
    if is_behind(live, report):
        return UNOBSERVED
    if holds(live, rule.name, rule.status):
        return ""
    return f"{described(report)}, not {rule.status}"


def _unmet_path(rule: JsonPathRule, live: Object) -> str:
    found = [printed(value).strip() for value in rule.path.find(live) if value is not None]
    if not found:
        return f"has nothing at {rule.path} yet"
    others = [value for value in found if rule.value is not None and value != rule.value.strip()]
    if not others:
        return ""
    if kinds.kind_of(live) == kinds.SECRET:
        return f"{rule.path} does not have the awaited value yet"
    path = str(rule.path)
    if "status" in path and "message" not in path and _PLAIN_WORD.fullmatch(others[0]):
        return f"{path} is {others[0]}, not {rule.value}"
    return f"{path} is not {rule.value} yet"
