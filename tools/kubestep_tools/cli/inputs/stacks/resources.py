"""Turns one of a template's kubestep resources into a proposal.

Its manifests, values and chart are read here, since `cdk deploy` has yet to publish them. What
stands in for an unresolved value is never the user's mistake, so it causes no error.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from kubestep.features.charts.source.values import read_values
from kubestep.features.moves.template import declarer_of
from kubestep.inputs.manifest import Declared, Source, read_manifest
from kubestep.inputs.properties.resources import ChartProperties, S3Uri, parse_properties
from kubestep.inputs.properties.types import MANIFEST_TYPE, RESOURCE_TYPES
from kubestep.inputs.template.intrinsics import placeholder
from kubestep.model.errors import KubestepError
from kubestep.model.objects.identity import Identity
from kubestep.model.objects.lookup import at
from kubestep.run.plan import FieldChange
from kubestep.store.head import Head
from kubestep.store.names import RELEASE_NAME
from kubestep_tools.cli.inputs import manifests, release_names
from kubestep_tools.cli.inputs.changed_settings import changed_settings
from kubestep_tools.cli.inputs.chart_files import read_chart
from kubestep_tools.cli.inputs.proposals import Proposal, Unresolved
from kubestep_tools.cli.inputs.stacks import loops, stand_ins
from kubestep_tools.cli.inputs.stacks.properties import PropertyEvaluator, Versions
from kubestep_tools.cli.inputs.stacks.stack import CLUSTER_TYPES, Stack
from kubestep_tools.cli.inputs.stacks.stand_ins import has_placeholder
from kubestep_tools.cli.remote.stored.properties import last_sent

_UPLOADED = ("Manifest", "ManifestS3Uri", "Substitutions", "Values")
# A plan cannot assume a role or watch an alarm that is yet to be created.
_NEEDED_TO_EXIST = {
    "RoleArn": ["AWS::IAM::Role"],
    "Alarms": ["AWS::CloudWatch::Alarm", "AWS::CloudWatch::CompositeAlarm"],
}
# Between them, these are valid as base64, as JSON, as a map and as a line of YAML.
_OTHER_STAND_INS = ("1000", "{}", "")
_NOT_CHECKED = "new, and so not checked"
_NEW_CLUSTER, _UNKNOWN_CLUSTER = "a new cluster", "an unknown cluster"


class ResourceReader:
    """Makes the `proposal` for one resource. Until `read`, that has only its name."""

    def __init__(self, stack: Stack, logical_id: str) -> None:
        self._stack, self._logical_id, self._provider = stack, logical_id, stack.scope.provider
        kind = at(stack.resources, logical_id, "Type")
        head = Head(cluster=_UNKNOWN_CLUSTER, release=f"{stack.name}/{logical_id}")
        known = kind if kind in RESOURCE_TYPES else MANIFEST_TYPE
        self.proposal = Proposal("apply", head, resource_type=known, sees_move=self._sees_move)

    def read(self) -> None:
        """Completes the proposal from the resource's properties, or raises to name a mistake."""
        stack, proposal = self._stack, self.proposal
        if not RELEASE_NAME.fullmatch(proposal.head.release):
            raise KubestepError("A logical id is letters and digits. In a loop, write &{Name}.")
        raw = loops.expanded_within(
            at(stack.resources, self._logical_id, "Properties"), stack.evaluator
        )
        if not isinstance(raw, dict):
            raise KubestepError("Properties must be a map. Check the indentation below it.")
        deployed = at(stack.before, "Resources", self._logical_id, "Properties")
        self._find_release(raw.get("ClusterName"), at(deployed, "ClusterName"))
        self._read_properties(raw, deployed)

    def _read_properties(self, raw: dict[str, Any], deployed: Any) -> None:
        stack, proposal = self._stack, self.proposal
        evaluator = PropertyEvaluator(stack.evaluator, stack.changes.is_stable)
        versions, names = Versions(raw, deployed, self._sent), _without_address(raw)
        values = {name: evaluator.value(name, versions.at(name)) for name in names}
        properties = {name: value for name, value in values.items() if value is not None}
        proposal.unresolved += evaluator.unresolved
        proposal.is_sent = not self._is_as_deployed(properties)
        if proposal.unresolved and not proposal.is_sent:  # Nothing says what they were.
            proposal.unresolved = []
            return
        properties = self._with_stand_ins(properties)
        try:
            self._fill(properties)
        except KubestepError as error:
            if not self._is_from_a_placeholder(error, properties):
                raise
            proposal.unknown = f"With a placeholder, it cannot be read. {error}"
        else:
            proposal.settings = self._changed_settings(properties) if proposal.is_sent else []

    def _changed_settings(self, properties: dict[str, Any]) -> list[FieldChange]:
        kind, current = self.proposal.resource_type, self.proposal.head.committed
        return changed_settings(kind, properties, self._sent, current.settings) if current else []

    def _sees_move(self, identity: Identity) -> bool:
        return bool(declarer_of(identity, self._declared_beside))

    @cached_property
    def _declared_beside(self) -> dict[Identity, dict[str, str]]:
        """The provider reads the template with the same code, so the two cannot disagree."""

        def content_of(uri: S3Uri) -> bytes:
            content = self._source(uri).content
            return content.encode() if isinstance(content, str) else content

        template = self._stack.as_the_provider_reads_it()
        return template.declared_beside(self._logical_id, self.proposal.head.cluster, content_of)

    def _find_release(self, node: Any, deployed: Any) -> None:
        """Sets the proposal's head, which is on the cluster that the deploy will go to."""
        proposal, present = self.proposal, self._stack.heads.get(self._logical_id)
        evaluator = PropertyEvaluator(self._stack.evaluator, self._stack.changes.is_stable)
        cluster = evaluator.value(
            "ClusterName", Versions(node, deployed, present and present.cluster)
        )
        if names := [each.name for each in evaluator.unresolved]:
            cluster = self._likely_cluster(names, present)
            assumed = (
                None if cluster in (_NEW_CLUSTER, _UNKNOWN_CLUSTER) else f"taken to be {cluster}"
            )
            proposal.unresolved += [it._replace(assumed=assumed) for it in evaluator.unresolved]
        if not isinstance(cluster, str):
            raise KubestepError("ClusterName is required, and must be a string.")
        if cluster in (_NEW_CLUSTER, _UNKNOWN_CLUSTER):
            proposal.head.cluster = cluster
        else:
            proposal.head = release_names.new_or_existing(
                self._provider, cluster, proposal.head.release
            )
        if cluster == _UNKNOWN_CLUSTER:
            proposal.unknown = "Its cluster is not known. Give --cluster."
        elif cluster == _NEW_CLUSTER or self._is_new_cluster(cluster):
            proposal.unknown, proposal.is_on_a_new_cluster = "Its cluster is new.", True
        if present and present.sent and present.cluster != cluster:
            proposal.cluster_change = f"from {present.cluster} to {cluster}"
        elif present and (causes := self._resources_among(names)):
            proposal.cluster_change = (
                f"from {cluster} to a new cluster if the update replaces {causes}"
            )

    def _likely_cluster(self, names: Sequence[str], present: Head | None) -> str:
        is_new = any(name in self._stack.scope.new_resources for name in names)
        if present:
            return _NEW_CLUSTER if is_new else present.cluster
        others = {head.cluster for head in self._stack.heads.values()}
        if is_new and (others or not self._provider.cluster):
            return _NEW_CLUSTER
        return self._provider.cluster or (others.pop() if len(others) == 1 else _UNKNOWN_CLUSTER)

    def _is_new_cluster(self, name: str) -> bool:
        is_in_use = any(release.cluster == name for release in self._stack.scope.releases)
        return not is_in_use and name in self._new_names(CLUSTER_TYPES)

    def _resources_among(self, names: Sequence[str]) -> str:
        parameters = self._stack.template["Parameters"]
        return ", ".join(name.partition(".")[0] for name in names if name not in parameters)

    @cached_property
    def _sent(self) -> dict[str, Any]:
        """The role for plans may not read a request that an earlier kubestep stored."""
        with suppress(KubestepError):
            return _without_address(last_sent(self._provider.store, self.proposal.head))
        return {}

    def _new_names(self, types: Sequence[str]) -> set[str]:
        stacks = {self._stack, *self._stack.scope.roots}
        return {name for stack in stacks for name in stack.new_names(types)}

    @cached_property
    def _new_secrets(self) -> set[str]:
        return self._new_names(["AWS::SecretsManager::Secret"])

    def _is_as_deployed(self, properties: dict[str, Any]) -> bool:
        """CloudFormation sends a request only if a property has changed, or the last one failed."""
        head, stack = self.proposal.head, self._stack
        last = head.last_run_by_cloudformation
        if not head.sent or (last and not last.succeeded) or self.proposal.cluster_change:
            return False
        if (
            (current := head.committed)
            and current.stack_id
            and stack.deployed.was_deleted(current.stack_id)
        ):
            return False
        if not self._sent:
            return stack.changes.leaves(self._logical_id)
        is_there = stack.deployed.may_have(self._logical_id)
        return is_there and not self.proposal.unresolved and properties == self._sent

    def _with_stand_ins(self, properties: dict[str, Any]) -> dict[str, Any]:
        """Returns the properties with something usable for each role or alarm that is new."""
        usable = dict(properties)
        for name, types in _NEEDED_TO_EXIST.items():
            value, sent = usable.get(name), self._sent.get(name)
            if value != sent and stand_ins.names_anything_new(value, self._new_names(types)):
                self.proposal.stand_ins.append(name)
                own = [it for it in self.proposal.unresolved if it.property == name]
                others = [it for it in self.proposal.unresolved if it not in own]
                new = [it.name for it in own] or [str(value)]
                self.proposal.unresolved = others + [
                    Unresolved(it, name, _NOT_CHECKED) for it in new
                ]
                usable[name] = sent
        account = self._provider.account
        addons = stand_ins.with_role_arns(
            usable.get("Addons"), f"arn:{account.partition}:iam::{account.id}"
        )
        usable = {name: it for name, it in (usable | {"Addons": addons}).items() if it is not None}
        self.proposal.has_placeholders = has_placeholder(usable)
        return usable

    def _is_from_a_placeholder(self, error: KubestepError, properties: dict[str, Any]) -> bool:
        """True if the error names a placeholder or its property, or another stand-in avoids it."""
        unresolved = [each for each in self.proposal.unresolved if each.assumed is None]
        paths = (
            each.property for each in unresolved if each.property not in ("Manifest", "Values")
        )
        is_whole = any(properties.get(it.property) == placeholder(it.name) for it in unresolved)
        if has_placeholder(str(error)) or any(path in str(error) for path in paths):
            return True
        for text in _OTHER_STAND_INS if unresolved else ():
            texts = {placeholder(each.name): text for each in unresolved}
            try:
                type(self)(self._stack, self._logical_id)._fill(
                    stand_ins.replaced(properties, texts)
                )
            except KubestepError:
                continue
            return True
        return is_whole and str(error).startswith(("Manifest", "Values"))

    def _fill(self, raw: dict[str, Any]) -> None:
        """Manifests and values become uploads, so that they are not in the input."""
        proposal = self.proposal
        checked = parse_properties(proposal.resource_type, raw | {"ClusterName": "any"})
        sources = [Source("Manifest", checked.manifest)] if checked.manifest else []
        sources += [self._source(uri) for uri in checked.manifest_s3_uris]
        proposal.properties = {name: value for name, value in raw.items() if name not in _UPLOADED}
        used: set[str] = set()
        if isinstance(checked, ChartProperties):
            given = checked.value_documents
            documents = [it if isinstance(it, str) else self._source(it) for it in given]
            values, used = read_values(documents, checked.substitutions)
            proposal.values = self._without_new_secrets(values)
            for uri in checked.chart_assets:
                if (asset := self._stack.assets.get(uri.key)) and asset.exists():
                    proposal.chart = read_chart(asset)
                else:
                    proposal.reads_s3 = True
        if sources:
            objects, proposal.warnings = read_manifest(sources, checked.substitutions, used)
            proposal.objects = [
                Declared(self._without_new_secrets(it.obj), it.location) for it in objects
            ]

    def _without_new_secrets(self, node: Any) -> Any:
        if not self.proposal.is_sent:
            return node
        plain = stand_ins.without_new_secrets(node, self._new_secrets)
        self.proposal.has_placeholders |= plain != node
        return plain

    def _source(self, uri: S3Uri) -> Source:
        if (asset := self._stack.assets.get(uri.key)) and asset.is_file():
            return manifests.sources_in(self._provider, [str(asset)], recursive=False)[0]
        self.proposal.reads_s3 = True
        return manifests.download(self._provider, uri)


def _without_address(properties: dict[str, Any]) -> dict[str, Any]:
    """The token cannot change, and the cluster is settled first."""
    return {k: v for k, v in properties.items() if k not in ("ServiceToken", "ClusterName")}
