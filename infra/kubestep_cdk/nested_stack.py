"""Deploys the shipped SAM template as a nested stack, so that CDK and SAM users get one stack.

Nesting also keeps the template's transform and Globals away from the user's own resources.
"""

from collections.abc import Mapping

from aws_cdk import CfnStack, RemovalPolicy, Stack
from aws_cdk.aws_s3_assets import Asset
from constructs import Construct

from kubestep_cdk.assets import text_asset
from kubestep_cdk.bundle import packaged_template
from kubestep_tools.app import app_root, bundle, helm_layer


def nested_stack(scope: Construct, parameters: Mapping[str, str]) -> CfnStack:
    """Return the provider's stack, with its code and state machine as assets."""
    root = app_root()
    definition = Asset(scope, "Definition", path=str(root / "statemachine" / "kubestep.asl.json"))
    drift = Asset(scope, "DriftDefinition", path=str(root / "statemachine" / "drift.asl.json"))
    checks = Asset(scope, "ChecksDefinition", path=str(root / "statemachine" / "checks.asl.json"))
    # `cdk list`, `cdk destroy` and a deploy of other stacks ask for no bundling.
    wanted = Stack.of(scope).bundling_required
    stack = CfnStack(
        scope,
        "Stack",
        template_url=text_asset(scope, "Template", packaged_template(root), ".yaml").http_url,
        parameters={
            "AssetBucket": definition.s3_bucket_name,
            "CodeKey": _code(scope).s3_object_key if wanted else "not-bundled",
            "HelmKey": _helm(scope).s3_object_key if wanted else "not-bundled",
            "DefinitionKey": definition.s3_object_key,
            "DriftDefinitionKey": drift.s3_object_key,
            "ChecksDefinitionKey": checks.s3_object_key,
            **parameters,
        },
    )
    stack.apply_removal_policy(RemovalPolicy.DESTROY)
    return stack


def _helm(scope: Construct) -> Asset:
    archive = helm_layer(app_root() / "functions")
    return Asset(scope, "Helm", path=str(archive), asset_hash=archive.stem)


def _code(scope: Construct) -> Asset:
    archive = bundle(app_root() / "functions")
    return Asset(scope, "Code", path=str(archive), asset_hash=archive.stem)
