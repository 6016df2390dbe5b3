"""Turns the flags of `apply` and `plan` into a proposal to deploy manifests, a chart or both.

What the flags leave out is taken from the release, so that giving one part never prunes the other.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from kubestep.inputs.manifest import Declared, ReadObjects, Source
from kubestep.inputs.properties.resources import parse_properties
from kubestep.inputs.properties.types import CHART_TYPE, MANIFEST_TYPE
from kubestep.inputs.written import ADDON_PROPERTIES, Sources, Template, Text
from kubestep.model.errors import KubestepError
from kubestep.model.objects.identity import Identity
from kubestep.store.head import Head
from kubestep_tools import kustomize
from kubestep_tools.cli.flags import ChartFlags, ManifestFlags, pairs
from kubestep_tools.cli.inputs import chart_choice, manifests, release_names
from kubestep_tools.cli.inputs.overrides import Substitution
from kubestep_tools.cli.inputs.proposals import Proposal
from kubestep_tools.cli.remote.provider import Provider
from kubestep_tools.cli.remote.release_state import chart_of
from kubestep_tools.cli.remote.stored.chart import CurrentChart, current_chart, manifest_objects
from kubestep_tools.cli.remote.stored.properties import inherited_properties, last_sent
from kubestep_tools.cli.remote.stored.sources import current_sources

_UNNAMED = "new/Release"


@dataclass
class ApplyProposal(Proposal):
    """A proposal to apply, with the sources that a later `--set` is to start from."""

    sources: Sources = field(default_factory=Sources, repr=False)


def from_flags(
    provider: Provider,
    name: str | None,
    flags: ManifestFlags,
    chart: ChartFlags,
    *,
    unattended: bool = False,
) -> Proposal:
    """Returns the proposal to apply the flags. Without a name, the objects identify the release."""
    _check_flags(name, flags, chart)
    given = pairs("--set", flags.substitutions)
    head = None if name is None else release_names.find_or_name(provider, name)
    sources = manifests.sources_in(provider, flags.files or [], recursive=flags.recursive)
    sources += [Source(f"{it}, as built", kustomize.build(it)) for it in flags.kustomizations or []]
    notes = []
    if head is None:
        head, note = _holder(provider, manifests.read(sources, given), flags.namespace)
        notes.append(note)
    if head.committed and head.committed.settings.shared_with_tools:
        raise KubestepError(f"{head.release} is a resource of aws-cdk's. Change it in its app.")
    properties = inherited_properties(provider.store, head) | _properties_in(flags)
    stored = current_sources(provider.store, head)
    stored.addons = {key: properties[key] for key in ADDON_PROPERTIES if key in properties}
    proposal = ApplyProposal("apply", head, properties=properties, notes=notes, sources=stored)
    if given and not (sources or chart.values):
        _substitute(provider, proposal, chart, given)
    else:
        _replace_files(provider, proposal, chart, sources, given)
    if unattended and not release_names.is_whole(provider, name, head):
        _check_is_meant(provider, proposal, flags)
    return proposal


def _replace_files(
    provider: Provider,
    proposal: ApplyProposal,
    chart: ChartFlags,
    files: list[Source],
    given: dict[str, str],
) -> None:
    """Fills the proposal from the manifests and values that are given, and keeps the others."""
    head = proposal.head
    sent = last_sent(provider.store, head).get("Substitutions") or {}
    substitutions, reused = _checked(proposal, sent | given), sent.keys() - given.keys()
    if (files or chart.values) and reused:
        names = ", ".join(sorted(reused))
        proposal.notes.append(f"Substitutions as CloudFormation last sent them: {names}.")
    current, excused = current_chart(provider.store, head), set[str]()
    if has_chart := current or chart != ChartFlags() or _has_unfinished_chart(head):
        # What CloudFormation sent may be for the part that stays as it is.
        excused = _add_chart(proposal, chart, current, substitutions) | reused
    if files:
        proposal.objects, warnings = manifests.read(files, substitutions, excused)
        proposal.warnings += warnings
        proposal.sources.manifests = Template.of(map(Text.of, files), substitutions)
    else:
        _keep_manifests(provider, proposal, current)
    if has_chart:
        _check_are_used(given.keys() - excused, files)


def _substitute(
    provider: Provider, proposal: ApplyProposal, chart: ChartFlags, given: dict[str, str]
) -> None:
    """Fills the proposal from the release's own sources, with new values for some names."""
    head = proposal.head
    change = Substitution(provider, head, proposal.sources, _checked(proposal, given))
    proposal.sources = sources = change.sources
    if change.kept:
        names = ", ".join(change.kept)
        proposal.notes.append(
            f"These substitutions keep their values of revision {head.current}: {names}."
        )
    if (current := current_chart(provider.store, head)) or chart != ChartFlags():
        _add_chart(proposal, chart, current, sources.values.substitutions, change.values)
    if change.manifests:
        filled = sources.manifests.substitutions
        proposal.objects, warnings = manifests.read(change.manifests, filled, filled)
        proposal.warnings += warnings
    else:
        _keep_manifests(provider, proposal, current)


def _checked(proposal: Proposal, substitutions: dict[str, str]) -> dict[str, str]:
    """Returns the substitutions, having checked them and the proposal's other properties."""
    stand_ins = {"ClusterName": proposal.head.cluster, "Manifest": "[]"}
    properties = stand_ins | {"Substitutions": substitutions} | (proposal.properties or {})
    return parse_properties(MANIFEST_TYPE, properties).substitutions


def _keep_manifests(provider: Provider, proposal: Proposal, chart: CurrentChart | None) -> None:
    if kept := manifest_objects(provider.store, proposal.head, chart):
        proposal.objects, number = kept, proposal.head.current
        proposal.notes.append(f"The manifests stay as in revision {number}. -f would replace them.")


def _check_flags(name: str | None, flags: ManifestFlags, chart: ChartFlags) -> None:
    if name is None and not flags.names_objects and chart == ChartFlags():
        raise KubestepError("Name the release, as in `kubestep plan shop/Web --set ...`.")
    if name is None and not flags.names_objects:
        raise KubestepError("Name the chart's release, as in `kubestep plan shop/Web --chart ...`.")
    if flags.alarms and flags.no_alarms:
        raise KubestepError("Give --alarm or --no-alarms, not both.")
    if ("-" in (flags.files or [])) + (chart.values or []).count("-") > 1:
        raise KubestepError("Standard input can be read only once. Give the others as files.")
    # An unset variable in a script must not come to mean "as it is".
    for flag, value in chart._asdict().items():
        if value == "":
            raise KubestepError(f"--{flag.replace('_', '-')} is empty.")


def _has_unfinished_chart(head: Head) -> bool:
    return bool(not head.committed and head.unfinished and head.unfinished.settings.chart)


def _add_chart(
    proposal: ApplyProposal,
    flags: ChartFlags,
    current: CurrentChart | None,
    substitutions: dict[str, str],
    values: Sequence[Source] = (),
) -> set[str]:
    """Makes it the proposal of a chart, and returns the substitutions that its values use."""
    head = proposal.head
    if current is None and not flags.chart:
        raise KubestepError(f"{head.release} has no deployed chart. Name one with --chart.")
    choice = chart_choice.choose(flags, current, substitutions, values)
    if flags.values:
        proposal.sources.values = Template.of(map(Text.of, choice.documents), substitutions)
    proposal.resource_type = CHART_TYPE
    proposal.chart, proposal.values = choice.archive, choice.values
    proposal.properties = (proposal.properties or {}) | choice.properties
    stand_in = {"ChartAssetURL": "s3://bucket/chart"} if choice.archive else {}
    parse_properties(CHART_TYPE, {"ClusterName": head.cluster} | proposal.properties | stand_in)
    if current and not (flags.chart or flags.version or flags.repo):
        proposal.notes.append(f"The chart stays at {chart_of(head.committed)}.")
    if current and current.stored.values and not choice.documents:
        proposal.notes.append(f"The values stay as in revision {head.current}.")
    return choice.substituted


def _check_are_used(names: set[str], sources: list[Source]) -> None:
    """Whoever knows helm expects `--set` to set a value, and would miss a mere warning."""
    if unused := sorted(names - manifests.placeholders_in(sources, names)):
        raise KubestepError(
            f"No file that is given has ${{{unused[0]}}}. Unlike helm's, --set only fills such "
            "placeholders. Put the chart's values in a file, and give it with --values."
        )


def _check_is_meant(provider: Provider, proposal: Proposal, flags: ManifestFlags) -> None:
    if not flags.names_objects:
        raise KubestepError(
            f"That name matches {proposal.head.release}. With --yes, write the name in full."
        )
    identities = _identities(proposal.objects or [])
    release_names.check_is_meant(provider, proposal.head, identities, flags.namespace)


def _holder(provider: Provider, reading: ReadObjects, namespace: str | None) -> tuple[Head, str]:
    if head := release_names.release_holding(provider, _identities(reading.objects), namespace):
        return head, "No release was named. This one has the most of these objects."
    if provider.cluster is None:
        raise KubestepError("No release has these objects. Name one, or give --cluster.")
    head = release_names.new_or_existing(provider, provider.cluster, _UNNAMED)
    return head, "No release was named, and none has these objects."


def _identities(objects: list[Declared]) -> list[Identity]:
    return [Identity.of(each.obj) for each in objects]


def _properties_in(flags: ManifestFlags) -> dict[str, Any]:
    properties = {
        "Namespace": flags.namespace,
        "Replace": flags.replace,
        "Prune": flags.prune,
        "PruneAllowlist": flags.prune_allowlist or None,
        "Overwrite": flags.overwrite,
        "TakeOwnership": flags.take_ownership,
        "SkipValidation": None if flags.validate is None else not flags.validate,
        "Wait": flags.wait,
        "RunTests": flags.run_tests,
        "Alarms": flags.alarms or ([] if flags.no_alarms else None),
        "BakeSeconds": flags.bake,
        "TimeoutSeconds": flags.timeout,
        "RoleArn": flags.role_arn,
    }
    return {name: value for name, value in properties.items() if value is not None}
