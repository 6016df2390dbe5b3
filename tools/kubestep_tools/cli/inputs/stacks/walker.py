"""Goes through the stacks that `--template` names, and those within them, to make their proposals.

A part that cannot be read does not stop the others. It is listed as unplanned, and none of its
releases is taken to be removed.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from kubestep.inputs.properties.types import RESOURCE_TYPES
from kubestep.inputs.template.intrinsics import Value
from kubestep.model.errors import KubestepError, TransientError
from kubestep.model.objects.lookup import at, text_at
from kubestep.model.objects.ownership import stack_of
from kubestep.model.suggestions import suggestion
from kubestep.store.head import Head
from kubestep.store.names import RELEASE_NAME
from kubestep_tools.cli.inputs import template_files
from kubestep_tools.cli.inputs.proposals import Proposal, Proposed, Unplanned, Unresolved
from kubestep_tools.cli.inputs.stacks import loops, stack_names
from kubestep_tools.cli.inputs.stacks.aws_cdk import reader as aws_cdk
from kubestep_tools.cli.inputs.stacks.aws_cdk.proposal import ServedProposal
from kubestep_tools.cli.inputs.stacks.locations import NESTED_TYPES, Located
from kubestep_tools.cli.inputs.stacks.lookups import DeployedStack, Questions
from kubestep_tools.cli.inputs.stacks.order import needs_of, note_followers
from kubestep_tools.cli.inputs.stacks.resources import ResourceReader
from kubestep_tools.cli.inputs.stacks.roots import Root, roots_of
from kubestep_tools.cli.inputs.stacks.stack import Scope, Stack
from kubestep_tools.cli.output.results import show_warning
from kubestep_tools.cli.output.screen import messages
from kubestep_tools.cli.remote.aws_errors import message_of
from kubestep_tools.cli.remote.cdk.construct_paths import path_in
from kubestep_tools.cli.remote.cdk.new_provider import NewProvider
from kubestep_tools.cli.remote.provider import Provider
from kubestep_tools.cli.remote.release_state import is_live, release_of

_REMOVED = "The template no longer has it here."
_STACK_REMOVED = "The template no longer has its nested stack."
_UNLESS_RETAINED = "It is deleted, unless it was set to Retain."
_RETAINING = ("Retain", "RetainExceptOnCreate")
_MACRO = "Fn::Transform"
# These leave custom resources and nested stacks as they are.
_HARMLESS_TRANSFORMS = (
    *("AWS::LanguageExtensions", "AWS::Serverless-", "AWS::SecretsManager-"),
    *("AWS::CodeDeployBlueGreen", "AWS::ServiceCatalog"),
)
# Other providers' resources that put objects in a cluster.
_OTHER_DEPLOYERS = (
    *("Custom::AWSCDK-EKS-KubernetesResource", "Custom::AWSCDK-EKS-HelmChart"),
    *("AWS::EKS::Addon", "AWSQS::Kubernetes::"),
)


def proposed_by(
    provider: Provider,
    paths: Sequence[Path],
    stacks: Sequence[str],
    given: Mapping[str, str],
    only: str | None,
) -> Proposed:
    """Returns the templates' proposals. Deletions come last, as they do in a stack update."""
    roots = roots_of(paths, stacks)
    scope = Scope(provider, Questions(provider, given), list(provider.store.releases()))
    walk = _Walk(scope)
    walk.through(roots, is_lone=len(paths) == 1 and not paths[0].is_dir())
    for warning in dict.fromkeys(scope.questions.warnings):
        show_warning(messages(), warning)
    for name in walk.left_out:
        messages().prose(f"{name} is left out, because its condition is false.", style="dim")
    for name in walk.new_stacks:
        messages().prose(f"The stack {name} has no release, so it is planned as new.", style="dim")
    proposals, source = walk.applied + walk.removed, ", ".join(map(template_files.name_of, paths))
    if isinstance(provider, NewProvider):
        aws_cdk.before_the_provider(provider, proposals)
    if not (proposals or walk.left_out or walk.unplanned):
        raise KubestepError(f"{source} deploys no {' or '.join(RESOURCE_TYPES)}.")
    is_whole = not walk.unplanned and not any(each.fault for each in proposals)
    if is_whole and (unused := sorted(scope.questions.unused)):
        declared = [name for root in scope.roots for name in root.template["Parameters"]]
        hint = suggestion(unused[0], declared) if declared else ""
        raise KubestepError(
            f"No kubestep resource in {source} refers to {unused[0]}. {hint}".strip()
        )
    shown = proposals if only is None else _chosen(proposals, only, walk.unplanned)
    ids = set(map(id, shown))
    others = [each for each in proposals if id(each) not in ids]
    return Proposed(shown, others, walk.unplanned, walk.opaque)


def _chosen(proposals: list[Proposal], text: str, unplanned: list[Unplanned]) -> list[Proposal]:
    exact = [each for each in proposals if text in (each.head.release, each.path)]
    chosen = exact or [
        it for it in proposals if text.lower() in f"{it.head.release} {it.path}".lower()
    ]
    if not chosen and not unplanned:
        names = ", ".join(each.head.release for each in proposals) or "it has none"
        raise KubestepError(f'None of the template\'s releases has "{text}" in its name: {names}.')
    return chosen


class _Walk:
    """Collects what the stacks propose, and what could not be planned."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self.applied: list[Proposal] = []
        self.removed: list[Proposal] = []
        self.unplanned: list[Unplanned] = []
        self.left_out: list[str] = []
        self.opaque: list[str] = []
        self.new_stacks: list[str] = []

    def through(self, roots: Sequence[Root | Unplanned], *, is_lone: bool) -> None:
        """Walks every stack. A fault in a lone template is the command's, and is raised."""
        opened: list[tuple[Root, Stack]] = []
        for root in roots:
            if isinstance(root, Unplanned):
                self.unplanned.append(root)
                continue
            with self._or_unplanned(root.name, None, root.path, is_fatal=is_lone):
                if stack := self._open(root):
                    opened.append((root, stack))
        parts: dict[Path, list[Proposal]] = {}
        for root, stack in opened:
            with self._or_unplanned(stack.name, None, root.path, is_fatal=is_lone):
                first_removed = len(self.removed)
                proposals = self._stack(stack, []) + self.removed[first_removed:]
                parts.setdefault(root.path, []).extend(proposals)
                for proposal in proposals:
                    proposal.root_stack = stack.name
        note_followers({root.path: root.needs for root, _ in opened}, parts)

    @contextmanager
    def _or_unplanned(
        self, stack: str | None, resource: str | None, source: Path | str, *, is_fatal: bool = False
    ) -> Iterator[None]:
        try:
            yield
        except (KubestepError, TransientError) as error:
            if is_fatal:
                raise
            name = template_files.name_of(source) if isinstance(source, Path) else source
            self.unplanned.append(Unplanned(stack, resource, name, message_of(error)))

    def _open(self, root: Root) -> Stack | None:
        scope, located = self._scope, Located.at(root.path)
        assets = template_files.synthesized_assets(root.path)
        # Until its name is known, it is read as a stack that is not deployed.
        draft = Stack(scope, located, DeployedStack(scope.questions, "new", is_new=True), assets)
        if elsewhere := _elsewhere(root, scope.provider):
            if _may_have_ours(draft):
                raise KubestepError(
                    f"It is for {elsewhere}, which this provider does not serve. Choose this "
                    "provider's stacks with --stack, and plan the others with theirs."
                )
            return None
        name = root.name or self._name_for(draft)
        if not RELEASE_NAME.fullmatch(f"{name}/Any"):
            raise KubestepError(f"{name} is not a stack's name (an ARN will not do).")
        if twin := next((each for each in scope.roots if each.name == name), None):
            raise KubestepError(
                f"{twin.source} is for the stack {name} too. Give one --stack for each --template."
            )
        deployed = DeployedStack(scope.questions, name)
        if root.name and not (scope.live_in(name) or deployed.description):
            self.new_stacks.append(name)
        scope.roots.append(Stack(scope, located, deployed, assets))
        scope.roots[-1].accept_parameters()
        return scope.roots[-1]

    def _name_for(self, draft: Stack) -> str:
        """The stack that has releases of these logical ids, or else a new one."""
        scope, resources = self._scope, draft.resources
        ours = [name for name, it in resources.items() if draft.is_ours(it)]
        nested = [name for name, it in resources.items() if at(it, "Type") in NESTED_TYPES]
        cluster = scope.provider.cluster
        alike = [
            release
            for release in scope.releases
            if cluster in (None, release.cluster)
            if stack_names.stack_with(draft.source, ours, nested, [release.name])
        ]
        live = (head.release for head in scope.provider.heads(alike) if is_live(head))
        if name := stack_names.stack_with(draft.source, ours, nested, live):
            return name
        if ours or nested:
            where = f" on {cluster}" if cluster else ""
            scope.questions.warnings.append(
                f"No stack has the resources of {draft.source}{where}. "
                "If one is deployed, give --stack."
            )
        names = (f"new-{number}" if number > 1 else "new" for number in count(1))
        return next(name for name in names if all(root.name != name for root in scope.roots))

    def _stack(self, stack: Stack, assumed: list[Unresolved]) -> list[Proposal]:
        """Returns the proposals of a stack and those within it, but for their deletions."""
        resources, is_whole = stack.resources, self._is_whole(stack)
        parts: dict[str, list[Proposal]] = {}
        in_doubt: set[str] = set()
        for name, resource in resources.items():
            if _has_macro(name, resource, stack):
                in_doubt.add(name)
            elif at(resource, "Type") in NESTED_TYPES:
                in_doubt.add(name)
                with self._or_unplanned(stack.name, name, stack.source):
                    if (doubts := self._condition(stack, name)) is None:
                        in_doubt.remove(name)
                    else:
                        parts[name] = self._stack(stack.nested(name), assumed + doubts)
            elif aws_cdk.concerns_kubestep(stack, name):
                parts[name] = self._resource(
                    aws_cdk.ServedReader(stack, name), stack, name, assumed
                )
            elif stack.is_ours(resource):
                parts[name] = self._resource(ResourceReader(stack, name), stack, name, assumed)
            elif text_at(resource, "Type").startswith(_OTHER_DEPLOYERS):
                self._note_if_opaque(stack, name)
        note_followers({name: needs_of(it) for name, it in resources.items()}, parts)
        proposals = [proposal for part in parts.values() for proposal in part]
        if is_whole:
            self._remove_the_rest(stack, proposals, in_doubt)
        return proposals

    def _is_whole(self, stack: Stack) -> bool:
        """Lists what only CloudFormation can expand. Any of it may make or keep any resource."""
        faults: dict[str | None, str] = dict(stack.loop_faults.items())
        for name, resource in stack.resources.items():
            if text_at(resource, "Type").endswith("::MODULE"):
                faults[name] = "It is a module, which only CloudFormation can expand."
            elif _has_macro(name, resource, stack):
                faults[name] = f"It has a macro ({_MACRO}), which only CloudFormation can run."
            elif not loops.is_loop(name) and not text_at(resource, "Type"):
                raise KubestepError(
                    f"{stack.source}: Resources.{name} has no Type. Check the indentation."
                )
        if names := ", ".join(_macros_over(stack)):
            faults[None] = (
                f"Only CloudFormation can run the macro {names}. The resources are planned as "
                "they are written, and none as removed."
            )
        self.unplanned += [Unplanned(stack.name, it, stack.source, faults[it]) for it in faults]
        return not faults

    def _condition(self, stack: Stack, name: str) -> list[Unresolved] | None:
        """Returns None if the resource is left out, and else what its condition rests on."""
        if (condition := stack.resources[name].get("Condition")) is None:
            return []
        value = stack.evaluator.condition(condition)
        before = at(stack.before, "Resources", name, "Condition")
        if (
            value.unresolved
            and stack.changes.is_stable({"Condition": condition})
            and condition == before
        ):
            value = Value(name in stack.deployed.physical_ids, [])
        if not (value.content or value.unresolved):
            self.left_out.append(name)
            return None
        assumed = "taken to make the condition true"
        return [Unresolved(each, "Condition", assumed) for each in value.unresolved]

    def _resource(
        self, reader: ResourceReader, stack: Stack, name: str, assumed: list[Unresolved]
    ) -> list[Proposal]:
        """A mistake is noted in the proposal, so that the other resources are still planned."""
        proposal = reader.proposal
        proposal.path = path_in(stack.resources[name])
        try:
            if (doubts := self._condition(stack, name)) is None:
                return []
            proposal.unresolved = assumed + doubts
            reader.read()
        except KubestepError as error:
            proposal.fault = str(error)
        self.applied.append(proposal)
        return [proposal]

    def _note_if_opaque(self, stack: Stack, name: str) -> None:
        """What a deployed one has brought is in the cluster. A new one may bring anything."""
        if name not in stack.deployed.physical_ids:
            self.opaque.append(f"{stack.name}/{name}")

    def _remove_the_rest(self, stack: Stack, kept: list[Proposal], in_doubt: set[str]) -> None:
        staying = {release_of(each.head) for each in kept}
        served = aws_cdk.removals(stack)
        self.removed += served
        # A resource of aws-cdk's that moves to another cluster deletes nothing from the old one.
        spared = {
            it.head.release for it in (*kept, *served) if it.fault or isinstance(it, ServedProposal)
        }
        heads = self._scope.live_in(stack.name)
        leaving = [it for it in heads if release_of(it) not in staying and it.release not in spared]
        self._remove(stack.deployed, stack.before, leaving, _REMOVED, in_doubt)

    def _remove(
        self,
        deployed: DeployedStack,
        template: Mapping[str, Any],
        heads: list[Head],
        note: str,
        nested: set[str],
    ) -> None:
        """Proposes to delete these releases, and those of the stacks that are not `nested`."""
        scope, moving = self._scope, {each.head.release for each in self.applied}

        def is_retained(logical_id: str) -> bool:
            return at(template, "Resources", logical_id, "DeletionPolicy") in _RETAINING

        for head in heads:
            logical_id = head.release.partition("/")[2]
            if head.sent and deployed.may_have(logical_id):
                proposal = Proposal("delete", head)
                if head.release not in moving:
                    proposal.is_sent = not is_retained(logical_id)
                    policy = at(template, "Resources", logical_id, "DeletionPolicy")
                    is_known = bool(template) and not isinstance(policy, dict)
                    proposal.notes = [note if is_known else f"{note} {_UNLESS_RETAINED}"]
                self.removed.append(proposal)
        if not stack_names.may_have_nested(
            deployed.name, (stack_of(it.name) for it in scope.releases)
        ):
            return
        if deployed.physical_ids:
            within = {name: logical_id for logical_id, name in deployed.nested_stacks.items()}
        else:
            within = stack_names.nested_in(deployed.name, scope.stacks_under(deployed.name))
        for name, logical_id in within.items():
            if logical_id not in nested and not is_retained(logical_id):
                inner = DeployedStack(scope.questions, name)
                self._remove(inner, inner.template, scope.live_in(name), _STACK_REMOVED, set())


def _elsewhere(root: Root, provider: Provider) -> str:
    """Returns the stack's account and region, unless they may be the provider's."""
    account, _, region = root.environment.removeprefix("aws://").partition("/")
    is_here = account in ("", "unknown-account", provider.account.id)
    is_here = is_here and region in ("", "unknown-region", provider.account.region)
    return "" if is_here else root.environment


def _may_have_ours(stack: Stack) -> bool:
    for name, resource in stack.resources.items():
        if loops.is_loop(name) or stack.is_ours(resource):
            return True
        if at(resource, "Type") in NESTED_TYPES and _may_have_ours(stack.nested(name)):
            return True
    return False


def _macros_over(stack: Stack) -> Iterator[str]:
    """Yields the macros that may change any of the template's resources."""
    template = stack.template
    yield from (name for name in template["Transform"] if not name.startswith(_HARMLESS_TRANSFORMS))
    if any(map(stack.is_ours, stack.resources.values())):
        yield from (f"in {it}" for it in ("Mappings", "Conditions") if _holds_macro(template[it]))


def _has_macro(name: str, resource: Any, stack: Stack) -> bool:
    """A macro within the properties of another provider's resource cannot touch a release."""
    if name == _MACRO or (isinstance(resource, dict) and _MACRO in resource):
        return True
    matters = at(resource, "Type") in NESTED_TYPES or stack.is_ours(resource)
    return matters and _holds_macro(at(resource, "Properties"))


def _holds_macro(node: Any) -> bool:
    if isinstance(node, dict):
        return _MACRO in node or any(map(_holds_macro, node.values()))
    return isinstance(node, list) and any(map(_holds_macro, node))
