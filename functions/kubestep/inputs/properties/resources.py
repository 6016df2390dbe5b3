"""The properties of the three resource types.

The JSON Schemas and the manual's tables are generated from these models, descriptions included.
"""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import Field, ValidationError, field_validator, model_validator

from kubestep.inputs.properties import values
from kubestep.inputs.properties.base import PropertyModel
from kubestep.inputs.properties.charts import ChartFields
from kubestep.inputs.properties.faults import describe_faults
from kubestep.inputs.properties.types import ADDONS_TYPE, CHART_TYPE, MANIFEST_TYPE
from kubestep.inputs.properties.values import S3Uri as S3Uri
from kubestep.model.errors import KubestepError

BUILT_IN_ATTRIBUTES = ("Release", "Revision")
MANIFEST_ONLY = (
    "Manifest",
    "ManifestS3Uri",
    "Namespace",
    "Substitutions",
    "Replace",
    "PruneAllowlist",
    "SkipValidation",
    "Readiness",
    "RestartOnChange",
    "PruneLabel",
)

ResolveConflicts = Literal["OVERWRITE", "PRESERVE", "NONE"]


class PodIdentityAssociation(PropertyModel):
    """A role for one of an add-on's service accounts."""

    service_account: str = Field(min_length=1)
    """The add-on's service account."""
    role_arn: values.RoleArn
    """The role that its pods get."""


class AddonProperties(PropertyModel):
    """One EKS add-on."""

    enabled: values.Flag = True
    """`false` is the same as leaving the add-on out, and turns off a default one."""
    version: values.AddonVersion = "latest"
    """`latest` (the newest that fits the cluster), `default` (EKS's choice) or an exact version."""
    resolve_conflicts_on_create: ResolveConflicts = "OVERWRITE"
    """What EKS does about a self-managed install."""
    resolve_conflicts_on_update: ResolveConflicts = "OVERWRITE"
    """What EKS does about fields that were edited in the cluster."""
    configuration_values: values.Document | None = Field(default=None, repr=False)
    """The add-on's configuration, as JSON or YAML in a string."""
    service_account_role_arn: values.RoleArnOrEmpty | None = None
    """The role for the add-on's service account (IRSA). An empty string means none."""
    pod_identity_associations: list[PodIdentityAssociation] = []
    """Roles for the add-on's service accounts, through EKS Pod Identity."""
    preserve: values.Flag = True
    """Leave the software running in the cluster when the add-on is removed."""
    tags: dict[str, values.Text] = {}
    """Tags for this add-on, over the resource's `Tags`."""
    wait: values.Flag | None = None
    """Wait until the add-on is active. Follows the resource's `Wait` unless set."""


class Output(PropertyModel):
    """A value to read from the cluster."""

    object: values.OutputObject
    """`Kind/name` or `Kind/namespace/name`. Not a Secret."""
    json_path: values.JsonPath
    """The value to read, in kubectl's JSONPath dialect."""


class ReadinessRule(PropertyModel):
    """When the objects of one kind are ready, and when they have failed."""

    wait: values.WaitRule | None = None
    """When such an object is ready, spelled as `kubestep.io/wait` is."""
    fail: values.FailRule | None = None
    """When it has failed, which ends the wait at once. Spelled the same way."""

    @model_validator(mode="after")
    def _refuse_no_rule(self) -> Self:
        if self.wait is None and self.fail is None:
            raise ValueError("needs Wait, Fail or both.")
        return self


class Properties(PropertyModel):
    """The properties of a manifest or of add-ons."""

    service_token: str | None = None
    """The provider's service token."""
    service_timeout: values.ServiceSeconds = values.MAX_SERVICE_TIMEOUT
    """How long CloudFormation waits for an answer, in seconds."""
    cluster_name: values.ClusterName
    """The EKS cluster. Changing it is the only thing that changes the physical id."""
    role_arn: values.RoleArn | None = None
    """The role that talks to the cluster. The provider's deployer role unless set."""
    manifest: values.Document | None = Field(default=None, repr=False)
    """YAML documents, a JSON array or `List` kinds, in a string."""
    manifest_s3_uris: values.S3Uris = Field(default=[], alias="ManifestS3Uri")
    """Manifests in S3, as `s3://bucket/key[?versionId=id]`: one or a list."""
    namespace: values.NamespaceName = "default"
    """The namespace of namespaced objects that name none."""
    substitutions: dict[values.SubstitutionName, values.Text] = Field(default={}, repr=False)
    """Values for `${Name}` and `${Name:json}` in the manifest."""
    replace: values.Flag = False
    """Delete and recreate an object when, and only when, an immutable field changed."""
    prune: values.Flag = True
    """On update, delete what the previous revision had and this one lacks."""
    prune_allowlist: list[values.GroupKind] | None = None
    """Prune only these kinds, written `core/v1/ConfigMap` or `Deployment.apps`. All unless set."""
    overwrite: values.Flag = False
    """Allow writing to objects that exist outside this stack. They are borrowed, never deleted."""
    take_ownership: values.Flag = False
    """As `Overwrite`, and those objects become the release's own, to replace, prune and delete."""
    skip_validation: values.Flag = False
    """Skip the server's dry run, except where a replacement needs one."""
    wait: values.Flag = True
    """Succeed only when everything is ready."""
    readiness: dict[values.KindName, ReadinessRule] = {}
    """Your own rules for when objects are ready or have failed, by kind."""
    run_tests: values.Flag = False
    """Run a chart's tests after an install or upgrade. A failure undoes it."""
    alarms: list[values.Alarm] = Field(default=[], max_length=100)
    """CloudWatch alarms, by name or ARN. One that goes off during the deploy undoes it."""
    bake_seconds: values.BakeSeconds = 300
    """How long to watch `Alarms` once everything is ready. It counts against `TimeoutSeconds`."""
    restart_on_change: values.Flag = False
    """Roll a workload's pods when a ConfigMap or Secret of this release that they use changes."""
    on_drift: Literal["report", "mend", "ignore"] = "report"
    """What the scheduled round does about drift: `report` it, `mend` it too, or `ignore` it."""
    timeout_seconds: values.Seconds = 1200
    """The time for the way forward. At most half of `ServiceTimeout` is used."""
    addons: dict[values.AddonName, AddonProperties] = {}
    """EKS add-ons by name, deployed in the same transaction."""
    tags: dict[str, values.Text] = {}
    """Tags for every add-on."""
    fargate: values.Flag = False
    """Merge `computeType: Fargate` into coredns's configuration. Your own keys win."""
    kubernetes_version: values.Text | None = None
    """Change it with the cluster's version, to resolve add-on versions and render a chart again."""
    outputs: dict[values.OutputName, Output] = {}
    """Values to read from the cluster for `Fn::GetAtt`, by attribute name."""
    prune_label: str | None = None
    """Ignored. Accepted so that aws-cdk's properties carry over."""

    @field_validator("manifest")
    @classmethod
    def _refuse_blank_manifest(cls, text: str | None) -> str | None:
        if text is not None and not text.strip():
            raise ValueError("is empty. To deploy no objects and prune the rest, write '[]'.")
        return text

    @field_validator("addons", mode="before")
    @classmethod
    def _take_bare_names(cls, addons: Any) -> Any:
        """`vpc-cni:` with nothing after it means the add-on with its defaults."""
        if not isinstance(addons, Mapping):
            return addons
        return {name: {} if entry is None else entry for name, entry in addons.items()}

    @model_validator(mode="after")
    def _refuse_bake_without_alarms(self) -> Self:
        if self.model_fields_set & {"bake_seconds", "alarms"} == {"bake_seconds"}:
            raise ValueError("BakeSeconds is how long to watch Alarms, which is not set.")
        return self

    @model_validator(mode="after")
    def _refuse_built_in_outputs(self) -> Self:
        for name in self.outputs.keys() & BUILT_IN_ATTRIBUTES:
            raise ValueError(f"Outputs.{name}: {name} is a built-in attribute. Use another name.")
        return self


class ChartProperties(ChartFields, Properties):
    """The properties of a chart's resource, which takes a manifest and add-ons too."""

    @model_validator(mode="after")
    def _take_timeout(self) -> Self:
        if self.timeout and "timeout_seconds" not in self.model_fields_set:
            return self.model_copy(update={"timeout_seconds": self.timeout})
        return self


def parse_properties(resource_type: str, raw: Mapping[str, Any]) -> Properties:
    """Returns a resource's checked properties. A type of any other name is a manifest."""
    if not isinstance(raw, Mapping):
        raise KubestepError("The properties must be a map of names to values.")
    if resource_type == ADDONS_TYPE and (strays := [name for name in MANIFEST_ONLY if name in raw]):
        raise KubestepError(
            f"{ADDONS_TYPE} does not take {', '.join(strays)}. "
            f"Use {MANIFEST_TYPE}, which takes Addons too."
        )
    try:
        properties = (
            ChartProperties if resource_type == CHART_TYPE else Properties
        ).model_validate(raw)
    except ValidationError as error:
        raise KubestepError(describe_faults(error)) from None
    has_content = properties.manifest or properties.manifest_s3_uris or properties.addons
    if resource_type not in (ADDONS_TYPE, CHART_TYPE) and not has_content:
        raise KubestepError("There is nothing to deploy. Set Manifest, ManifestS3Uri or Addons.")
    return properties
