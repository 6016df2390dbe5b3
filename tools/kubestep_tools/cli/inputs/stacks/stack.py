"""One stack as its template would leave it, with its loops expanded and its nested stacks found.

Values pass down as parameters and up as outputs. Each is worked out only when a kubestep resource
refers to it, so a nested stack that has none of those costs one read of its template.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from kubestep.features.moves.template import StackTemplate
from kubestep.inputs.properties.aws_cdk import AWS_CDK_TYPES, CONSTRUCT_PATH
from kubestep.inputs.properties.types import RESOURCE_TYPES
from kubestep.inputs.template.intrinsics import Evaluator, Value, is_intrinsic
from kubestep.model.errors import KubestepError
from kubestep.model.objects.lookup import at, mapping_at, text_at
from kubestep.model.objects.ownership import stack_of
from kubestep.store.head import Head
from kubestep.store.names import Release
from kubestep_tools.cli.inputs.stacks import locations, loops, stack_names
from kubestep_tools.cli.inputs.stacks.changes import Changes
from kubestep_tools.cli.inputs.stacks.locations import NESTED_TYPES, Located
from kubestep_tools.cli.inputs.stacks.lookups import AccountLookups, DeployedStack, Questions
from kubestep_tools.cli.inputs.stacks.properties import PropertyEvaluator, Versions
from kubestep_tools.cli.inputs.template_references import Reference
from kubestep_tools.cli.remote.provider import Provider
from kubestep_tools.cli.remote.release_state import is_live

T = TypeVar("T")

# Templates in S3 may nest each other under ever new names.
_DEEPEST = 20
_WITH_LOOPS = ("Conditions", "Resources", "Outputs")
CLUSTER_TYPES = ("AWS::EKS::Cluster", "Custom::AWSCDK-EKS-Cluster")


@dataclass
class Scope:
    """What all the stacks of one plan share."""

    provider: Provider
    questions: Questions
    releases: list[Release]
    roots: list["Stack"] = field(default_factory=list)
    new_resources: set[str] = field(default_factory=set)
    """The logical ids of the resources that were referred to, and are yet to be created."""
    _live: dict[str, list[Head]] = field(default_factory=dict)

    def live_in(self, stack: str) -> list[Head]:
        """Returns the heads of the stack's releases, but for those that have ended."""
        if stack not in self._live:
            own = (release for release in self.releases if stack_of(release.name) == stack)
            self._live[stack] = list(filter(is_live, self.provider.heads(own)))
        return self._live[stack]

    def stacks_under(self, parent: str) -> list[str]:
        """Returns the stacks with live releases whose names start as those nested in this do."""
        names = sorted({stack_of(release.name) for release in self.releases})
        return [it for it in names if it.startswith(f"{parent}-") and self.live_in(it)]


class Stack(AccountLookups):
    """A template as one stack. `parent` is the stack that nests it, with its logical id there."""

    def __init__(
        self,
        scope: Scope,
        located: Located,
        deployed: DeployedStack,
        assets: Mapping[str, Path],
        parent: "tuple[Stack, str] | None" = None,
    ) -> None:
        self.template = dict(located.template)
        # A release that has moved may have left a head on its earlier cluster.
        live = sorted(
            scope.live_in(deployed.name), key=lambda it: it.sent.issued_at if it.sent else 0
        )
        heads = {head.release.partition("/")[2]: head for head in live}
        super().__init__(scope.questions, self.template, deployed, heads)
        self.scope, self.name, self.source = scope, deployed.name, located.source
        self.assets, self._located, self._parent = assets, located, parent
        self.evaluator = Evaluator(self.template, self)
        self.loop_faults: dict[str, str] = {}
        self._nested: dict[str, Stack] = {}
        self._unexpanded = list(_WITH_LOOPS)
        self._exporting = False

    @property
    def resources(self) -> dict[str, Any]:
        """The resources by logical id. A loop that is among them could not be expanded."""
        return self._section("Resources")

    def _section(self, name: str) -> dict[str, Any]:
        """Loops wait until all the stacks are open, since a collection may be another's export."""
        sections, self._unexpanded = self._unexpanded, []
        has_loops = any(loops.is_loop(key) for it in sections for key in self.template[it])
        if has_loops and loops.TRANSFORM not in self.template["Transform"]:
            warning = f"{self.source} has Fn::ForEach, which needs `Transform: {loops.TRANSFORM}`."
            self.scope.questions.warnings.append(warning)
        for section in sections:
            faults = {} if section == "Outputs" else self.loop_faults
            self.template[section] = loops.expanded(self.template[section], self.evaluator, faults)
        return self.template[name]

    @cached_property
    def before(self) -> dict[str, dict[str, Any]]:
        """The deployed template with its loops expanded. It is empty if there is none."""
        template = self.deployed.template
        return template | {
            name: loops.expanded(template[name], self.evaluator, {})
            for name in _WITH_LOOPS
            if name in template
        }

    @cached_property
    def changes(self) -> Changes:
        """What the update changes of the deployed stack."""
        template = self.template | {"Resources": self.resources}
        return Changes(template, self.before, self.deployed.physical_ids, self._stays)

    def new_names(self, types: Collection[str]) -> Iterator[str]:
        """Yields the names that resources of these types get, and do not have yet."""
        for logical_id, resource in self.resources.items():
            if at(resource, "Type") in types and (name := self._text(_name_of(resource))):
                physical_id = self.deployed.physical_ids.get(logical_id, "")
                # A secret's id is its ARN, which has a random ending.
                if not re.fullmatch(
                    rf"{re.escape(name)}|.*:secret:{re.escape(name)}-\w+", physical_id
                ):
                    yield name

    def as_the_provider_reads_it(self) -> StackTemplate:
        """Returns the template with only the values that the provider has during the update."""
        resources = {
            name: resource | {"Properties": {"ServiceToken": ""} | properties}
            for name, resource in self.resources.items()
            if self.is_ours(resource)
            if (
                properties := loops.expanded_within(
                    mapping_at(resource, "Properties"), self.evaluator
                )
            )
        }
        parameters = []
        for name, declared in self.template["Parameters"].items():
            value = self.evaluator.value({"Ref": name}).content
            if text_at(declared, "NoEcho").lower() != "true":
                text = ",".join(value) if isinstance(value, list) else value
                parameters.append({"ParameterKey": name, "ParameterValue": text})
        partition, region, account = self.scope.provider.account
        arn = f"arn:{partition}:cloudformation:{region}:{account}:stack/{self.name}"
        described = {"StackId": arn, "StackName": self.name, "Parameters": parameters}
        return StackTemplate(self.template | {"Resources": resources}, described)

    def is_ours(self, resource: Any) -> bool:
        """True for a kubestep type, and for a type of any name that has the provider's token."""
        token = self._origin(at(resource, "Properties", "ServiceToken"))
        exported = f"{self.scope.provider.export_prefix}-ServiceToken"
        is_own_type = at(resource, "Type") in RESOURCE_TYPES
        return token == {"Fn::ImportValue": exported} or is_own_type or self.has_relay(resource)

    def has_relay(self, resource: Any) -> bool:
        """True for a resource of aws-cdk's whose token leads to kubestep once this is deployed."""
        # A chart or a JSON patch may have no ConstructPath, but shares its companion's token.
        token = at(resource, "Properties", "ServiceToken")
        return at(resource, "Type") in AWS_CDK_TYPES and any(
            at(each, "Properties", CONSTRUCT_PATH)
            and at(each, "Properties", "ServiceToken") == token
            for each in self.resources.values()
        )

    def nested(self, logical_id: str) -> "Stack":
        """Returns the nested stack, or raises to say why it cannot be planned."""
        if logical_id not in self._nested:
            provider = self.scope.provider
            endpoint = provider.client("s3").meta.endpoint_url
            resource = self.resources[logical_id]
            place = locations.place_of(
                resource, self.evaluator, self._located.folder, self.assets, endpoint
            )
            located = locations.read(provider, place)
            self._check_is_no_ancestor(located, 1)
            deployed = self._deployed_within(logical_id)
            stack = Stack(self.scope, located, deployed, self.assets, (self, logical_id))
            stack._check_parameters()
            self._nested[logical_id] = stack
        return self._nested[logical_id]

    def ref(self, name: str) -> str | list[str] | Value | None:
        """Returns the value of a `Ref`. A resource that changes may get a new id."""
        value = super().ref(name)
        if name in self.given or name in self.template["Parameters"] or name.startswith("AWS::"):
            return value
        resource = self.resources.get(name)
        if at(resource, "Type") in CLUSTER_TYPES and (named := self._text(_name_of(resource))):
            return named
        if value is None and (self.deployed.physical_ids or not self.heads):
            self.scope.new_resources.add(name)
        return self._unless_changed(name, value)

    def attribute(self, name: str) -> str | Value | None:
        """Returns an attribute. A nested stack's output is the one that its template will give."""
        logical_id, _, output = name.partition(".Outputs.")
        if name in self.given:
            return super().attribute(name)
        if at(self.resources, logical_id, "Type") not in NESTED_TYPES:
            return self._unless_changed(name, super().attribute(name))
        try:
            nested = self.nested(logical_id)
        except KubestepError:  # It is reported as unplanned.
            return self._deployed_within(logical_id).outputs.get(output)
        return nested._output(output)

    def export(self, name: str) -> str | Value | None:
        """Returns an export. One of a stack in the same plan is what its template will give."""
        for root in [] if name in self.given else self.scope.roots:
            if (output := root._output_exported_as(name)) and (value := root._output(output)):
                return value
        return super().export(name)

    def _unless_changed(self, name: str, present: T) -> T | Value:
        if present is None or self.changes.is_stable({"Ref": name}):
            return present
        return Value(present, [name])

    def _stays(self, reference: Reference) -> bool | None:
        """Returns whether a value from outside the template stays, and None for any other."""
        kind, name = reference
        if kind == "export":
            name, provider = self._text(name), self.scope.provider
            exports = self.scope.questions.ask("exports", lambda: provider.exports) or {}
            return name in exports and self.export(name) == exports[name]
        if kind != "name":
            return None
        if name in self.template["Parameters"]:
            return self._keeps_parameter(name)
        if name in self.given:
            return False
        logical_id, _, output = name.partition(".Outputs.")
        if output and at(self.resources, logical_id, "Type") in NESTED_TYPES:
            outputs = self._deployed_within(logical_id).outputs
            return output in outputs and self.attribute(name) == outputs[output]
        return None

    def _text(self, node: Any) -> str:
        """Returns the node's value if that is known text, and else nothing."""
        with suppress(KubestepError):
            content, unresolved = self.evaluator.value(node)
            return content if isinstance(content, str) and not unresolved else ""
        return ""

    def _output(self, name: str) -> str | Value | None:
        node, deployed = self._section("Outputs").get(name), at(self.before, "Outputs", name)
        evaluator = PropertyEvaluator(self.evaluator, self.changes.is_stable)
        versions = Versions(
            at(node, "Value"), at(deployed, "Value"), self.deployed.outputs.get(name)
        )
        if not isinstance(content := evaluator.value(f"Outputs.{name}", versions), str):
            return None
        names = [each.name for each in evaluator.unresolved]
        return Value(content, names) if names else content

    def _output_exported_as(self, export: str) -> str | None:
        if self._exporting:  # An export's name may itself be imported.
            return None
        self._exporting = True
        try:
            for name, output in self._section("Outputs").items():
                is_it = self.evaluator.value(at(output, "Export", "Name")).content == export
                condition = at(output, "Condition")
                if is_it and (not condition or self.evaluator.condition(condition).content):
                    return name
        except KubestepError:
            return None
        finally:
            self._exporting = False
        return None

    def _chosen_for(self, parameter: str) -> Value | None:
        """A nested stack has what its parent passes, and remembers nothing from its last update."""
        if self._parent is None:
            return super()._chosen_for(parameter)
        value = self._parent[0].evaluator.value(self._passed.get(parameter))
        if isinstance(value.content, list):
            return value._replace(content=",".join(map(str, value.content)))
        return None if value.content is None else value

    def _keeps_parameter(self, name: str) -> bool:
        if self._parent is None:
            return super()._keeps_parameter(name)
        parent, logical_id = self._parent
        if name not in self._passed or self._is_in_ssm(name):
            return super()._keeps_parameter(name) or self._keeps_default(name)
        before = at(parent.before, "Resources", logical_id, "Properties", "Parameters", name)
        return self._passed[name] == before and parent.changes.is_stable(before)

    def _keeps_default(self, name: str) -> bool:
        default = at(self.template, "Parameters", name, "Default")
        is_plain = name not in self._passed and not self._is_in_ssm(name)
        return is_plain and default == at(self.deployed.parameters, name, "ParameterValue")

    @cached_property
    def _passed(self) -> dict[str, Any]:
        """The nodes, in the parent's template, of this nested stack's parameters."""
        if self._parent is None:
            return {}
        parent, logical_id = self._parent
        node = at(parent.resources[logical_id], "Properties", "Parameters") or {}
        node = loops.expanded_within(node, parent.evaluator)
        if is_intrinsic(node):
            node, unresolved = parent.evaluator.value(node)
            if unresolved:
                raise KubestepError(f"Its Parameters rest on {', '.join(unresolved)}.")
        if not isinstance(node or {}, dict):
            raise KubestepError("Parameters must be a map. Check the indentation below it.")
        return node or {}

    def _check_parameters(self) -> None:
        declared = self.template["Parameters"]
        if strays := sorted(self._passed.keys() - declared.keys()):
            raise KubestepError(f"{self.source} has no parameter {', '.join(strays)}.")
        required = (name for name in declared if "Default" not in mapping_at(declared, name))
        if lacking := [name for name in required if name not in self._passed]:
            raise KubestepError(f"{self.source} needs a value for {', '.join(lacking)}.")

    def _check_is_no_ancestor(self, located: Located, depth: int) -> None:
        if depth > _DEEPEST or located.template == self._located.template:
            raise KubestepError(f"{located.source} is nested within itself.")
        if self._parent:
            self._parent[0]._check_is_no_ancestor(located, depth + 1)

    def _origin(self, node: Any) -> Any:
        """Follows a parameter up to the node that some parent passes for it."""
        name = at(node, "Ref")
        is_passed = self._parent and isinstance(name, str) and name in self._passed
        return self._parent[0]._origin(self._passed[name]) if self._parent and is_passed else node

    def _deployed_within(self, logical_id: str) -> DeployedStack:
        if self.deployed.physical_ids:
            name = self.deployed.nested_stacks.get(logical_id)
        else:
            name = stack_names.nested_name(
                self.name, logical_id, self.scope.stacks_under(self.name)
            )
        new = stack_names.new_name(self.name, logical_id)
        return DeployedStack(self.scope.questions, name or new, is_new=name is None)


def _name_of(resource: Any) -> Any:
    """Returns the node that names a resource: `RoleName` for a role, `Name` for a secret."""
    properties, kind = at(resource, "Properties"), text_at(resource, "Type").rpartition(":")[2]
    kind = kind.removeprefix("Composite")
    return (
        at(properties, "Name") or at(properties, f"{kind}Name") or at(properties, "Config", "name")
    )
