"""Reads the requests that CloudFormation would send for a template, and what each waits for."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from kubestep.inputs.properties.aws_cdk import ADOPTS, AWS_CDK_TYPES, COMPANION
from kubestep.inputs.template.intrinsics import Evaluator
from kubestep.inputs.template.syntax import as_text
from kubestep.model.objects.identity import with_annotations
from kubestep.model.objects.merge_patch import merged
from kubestep_tools.cli.inputs.stacks.order import needs_of
from kubestep_tools.sandbox.aws.template import PSEUDO_PARAMETERS
from scripts.bench.charts import CHANGE, Chart

# The app names this repository, and the benchmark puts its own in that place.
REPOSITORY = "http://charts.example.test"
# By whether the app has `replaceKubectlHandler`.
TEMPLATES = {False: "plain.json", True: "switched.json"}

Properties = dict[str, Any]


@dataclass(frozen=True)
class Declared:
    """One resource that a handler serves."""

    type: str
    properties: Properties
    waits_for: frozenset[str]
    """Those that it depends on, directly or through resources of other types."""


class _Lookups:
    """Knows only the pseudo parameters. Every other value gets a placeholder."""

    def ref(self, name: str) -> str | None:
        return PSEUDO_PARAMETERS.get(name)

    def attribute(self, name: str) -> None:
        return None

    export = ssm_parameter = attribute


def served_in(resources: Mapping[str, Any], own: Properties) -> dict[str, Declared]:
    """Returns the resources by logical id. `own` has the values of some properties."""
    served = {name for name, it in resources.items() if it["Type"] in (*AWS_CDK_TYPES, COMPANION)}

    @cache
    def waits_for(name: str) -> frozenset[str]:
        needs = needs_of(resources[name])
        others = (needs & resources.keys()) - served
        return frozenset(needs & served).union(*map(waits_for, others))

    def properties(name: str) -> Properties:
        given = as_text(Evaluator({}, _Lookups()).value(resources[name]["Properties"]).content)
        return {key: own.get(key, value) for key, value in given.items()}

    return {it: Declared(resources[it]["Type"], properties(it), waits_for(it)) for it in served}


def changed(properties: Properties, charts: Sequence[Chart]) -> Properties:
    """Returns the properties with an annotation on every object, or on a chart's main pods."""
    if "Manifest" in properties:
        objects = [with_annotations(it, CHANGE) for it in json.loads(properties["Manifest"])]
        return properties | {"Manifest": json.dumps(objects)}
    (chart,) = (it for it in charts if it.name == properties["Chart"])
    values = merged(json.loads(properties.get("Values", "{}")), chart.change)
    return properties | {"Values": json.dumps(values)}


def with_adopted_id(properties: Properties, physical_ids: Mapping[str, str]) -> Properties:
    """Returns a companion's properties with its resource's physical id. Others stay as they are."""
    if not (adopts := properties.get(ADOPTS)):
        return properties
    return properties | {ADOPTS: adopts | {"PhysicalId": physical_ids[adopts["LogicalId"]]}}
