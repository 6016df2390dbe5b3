"""Writes the throwaway stack's template for each stage of the test, and its chart.

Everything in the Namespace is a ConfigMap, so that no image is pulled and no node is needed.
"""

import io
import json
import tarfile
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from kubestep.inputs.properties.types import CHART_TYPE, MANIFEST_TYPE
from kubestep.model.objects.annotations import DELETE, FAIL, WAIT
from kubestep.model.objects.identity import Object
from kubestep_tools.cli.selftest import relay_resources

# It only reads the cluster, and nothing acts on what it reports unless it is set up to.
ADDON = "kube-state-metrics"
ADDON_SETTINGS = json.dumps({"resources": {"requests": {"cpu": "10m", "memory": "64Mi"}}})
BROKEN = "broken"
GREETING = "hello"
# Long enough for a function in a VPC to wake, and half of what a lost answer would usually cost.
_SERVICE_TIMEOUT = 1800
_RBAC = "rbac.authorization.k8s.io"


@dataclass(frozen=True)
class Stage:
    """What the stack declares at one point of the test. The defaults are its first version."""

    app: str = "App"
    """The name of the resource that holds the ConfigMaps."""
    setting: str = "first"
    frozen: str = "first"
    has_extra: bool = True
    chart_uri: str = ""
    holder: Literal["Giver", "Receiver"] | None = None
    """The resource that declares the ConfigMap which moves."""
    nested_url: str = ""
    has_failing_sibling: bool = False
    relay: Literal["on", "off"] | None = None
    """Whether the token of aws-cdk's resources is the relay. With None, the stack has neither."""
    has_addon: bool = False
    is_addon_configured: bool = False


@dataclass(frozen=True)
class Names:
    """The names of one test. `suffix` is random, so that they clash with nothing of the user's."""

    cluster: str
    suffix: str

    @property
    def stack(self) -> str:
        """The name of the stack, and of its Namespace."""
        return f"kubestep-selftest-{self.suffix}"

    def logical_id(self, resource: str = "") -> str:
        """Returns a resource's logical id. Its runs in the store start with that."""
        return f"Test{self.suffix}{resource}"

    def release(self, resource: str) -> str:
        """Returns the name of a resource's release."""
        return f"{self.stack}/{self.logical_id(resource)}"


def template(names: Names, exports: Mapping[str, str], stage: Stage) -> dict[str, Any]:
    """Returns the stack's template at this stage. `exports` are the provider's."""
    resources: dict[str, Any] = {}
    outputs = {"Uid": [names.logical_id(stage.app), "SettingsUid"]}

    def add(name: str, after: str, properties: dict[str, Any], kind: str = MANIFEST_TYPE) -> None:
        shared = {
            "ServiceToken": exports["ServiceToken"],
            "ServiceTimeout": _SERVICE_TIMEOUT,
            "ClusterName": names.cluster,
        }
        order = {"DependsOn": names.logical_id(after)} if after else {}
        resources[names.logical_id(name)] = {
            "Type": kind,
            "Properties": shared | properties,
        } | order

    add("Namespace", "", manifest(names, own_namespace(names)))
    add(stage.app, "Namespace", app_properties(names, stage))
    if stage.chart_uri:
        add("Chart", "Namespace", _chart_properties(names, stage.chart_uri), CHART_TYPE)
    if stage.holder:
        moving, is_moved = config_map("moving"), stage.holder == "Receiver"
        add("Giver", "Namespace", manifest(names) if is_moved else manifest(names, moving))
        if is_moved:
            add("Receiver", "Giver", manifest(names, moving))
    if stage.nested_url:
        resources[names.logical_id("Child")] = {
            "Type": "AWS::CloudFormation::Stack",
            "Properties": {"TemplateURL": stage.nested_url},
        }
    if stage.relay:
        resources |= _aws_cdk_part(names, exports, is_on=stage.relay == "on")
        outputs[relay_resources.OUTPUT] = [names.logical_id("RelayedValue"), "Value"]
    if stage.has_failing_sibling:
        last = "Child" if stage.nested_url else "RelayedValue" if stage.relay else stage.app
        add("Sibling", last, manifest(names, _judged("sibling", BROKEN)))
    if stage.has_addon:
        # Declared here, so that the stack fails before EKS is asked if someone else has made it.
        add("AddonHome", "", manifest(names, _object("v1", "Namespace", ADDON)))
        add("Addon", "AddonHome", addon_properties(stage.is_addon_configured))
    return {
        "Description": "Made by `kubestep selftest`. It is safe to delete.",
        "Resources": resources,
        "Outputs": {name: {"Value": {"Fn::GetAtt": it}} for name, it in outputs.items()},
    }


def nested_template(names: Names, exports: Mapping[str, str]) -> bytes:
    """Returns the template of a nested stack that has one ConfigMap."""
    shared = {"ServiceToken": exports["ServiceToken"], "ServiceTimeout": _SERVICE_TIMEOUT}
    properties = shared | {"ClusterName": names.cluster} | manifest(names, config_map("nested"))
    resource = {"Type": MANIFEST_TYPE, "Properties": properties}
    return json.dumps({"Resources": {names.logical_id("Nested"): resource}}).encode()


def manifest(names: Names, *objects: Object) -> dict[str, Any]:
    """Returns the properties that deploy these objects in the test's Namespace."""
    return {"Namespace": names.stack, "Manifest": json.dumps(objects)}


def own_namespace(names: Names) -> Object:
    """Returns the Namespace. What a service mesh or a policy engine puts in it goes with it."""
    return _object("v1", "Namespace", names.stack, {DELETE: "force"})


def config_map(name: str, value: str = "") -> Object:
    """Returns a ConfigMap with one value."""
    return _object("v1", "ConfigMap", name) | {"data": {"value": value}}


def app_objects(stage: Stage) -> list[Object]:
    """Returns the ConfigMaps that are updated, replaced and pruned."""
    frozen = config_map("frozen", stage.frozen) | {"immutable": True}
    extra = [config_map("extra")] if stage.has_extra else []
    return [_judged("settings", stage.setting), frozen, *extra]


def app_properties(names: Names, stage: Stage) -> dict[str, Any]:
    """Returns the properties of the resource that holds the ConfigMaps."""
    outputs = {
        "Setting": _output("settings", "{.data.value}"),
        "SettingsUid": _output("settings", "{.metadata.uid}"),
        "FrozenUid": _output("frozen", "{.metadata.uid}"),
    }
    return manifest(names, *app_objects(stage)) | {"Replace": True, "Outputs": outputs}


def addon_properties(is_configured: bool) -> dict[str, Any]:
    """Returns the add-on's properties, for a resource type that has no default add-ons.

    `Preserve: false` counts only once it is committed. So the first version does not wait, and
    software that never becomes ready is still removed.
    """
    addon = {"Preserve": False, "ResolveConflictsOnCreate": "NONE", "Wait": is_configured}
    settings = {"ConfigurationValues": ADDON_SETTINGS} if is_configured else {}
    return {"Addons": {ADDON: addon | settings}}


def addon_objects() -> list[Object]:
    """Returns what an install of the add-on's software, by EKS or by hand, would have made."""
    role = {"apiGroup": _RBAC, "kind": "ClusterRole", "name": ADDON}
    return [
        _object("v1", "Namespace", ADDON),
        _object(f"{_RBAC}/v1", "ClusterRole", ADDON),
        _object(f"{_RBAC}/v1", "ClusterRoleBinding", ADDON) | {"roleRef": role},
    ]


def chart_archive() -> bytes:
    """Returns a chart with one ConfigMap that holds a value, and one that is a hook."""
    hook = {"helm.sh/hook": "pre-install", "helm.sh/hook-delete-policy": "hook-succeeded"}
    files = {
        "Chart.yaml": {"apiVersion": "v2", "name": "selftest", "version": "1.0.0"},
        "templates/greeting.yaml": config_map("greeting", "{{ .Values.greeting }}"),
        "templates/hook.yaml": _object("v1", "ConfigMap", "hook", hook),
    }
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for path, content in files.items():
            text = json.dumps(content, indent=1).encode()
            member = tarfile.TarInfo(f"selftest/{path}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text))
    return buffer.getvalue()


def _aws_cdk_part(names: Names, exports: Mapping[str, str], is_on: bool) -> dict[str, Any]:
    shared = {
        "ServiceToken": {"Fn::GetAtt": [names.logical_id("Token"), "Arn"]},
        "ServiceTimeout": _SERVICE_TIMEOUT,
        "ClusterName": names.cluster,
        "RoleArn": exports["DeployerRoleArn"],
    }
    obj = config_map("relayed") | {"metadata": {"name": "relayed", "namespace": names.stack}}
    part = relay_resources.served(obj, shared, is_on)
    part["Relayed"]["DependsOn"] = names.logical_id("Namespace")
    part["RelayedValue"]["DependsOn"] = names.logical_id("Relayed")
    part |= relay_resources.support(names.logical_id, exports, is_on)
    return {names.logical_id(name): it for name, it in part.items()}


def _chart_properties(names: Names, uri: str) -> dict[str, Any]:
    return {
        "ChartAssetURL": uri,
        "Namespace": names.stack,
        "CreateNamespace": False,
        "Values": json.dumps({"greeting": GREETING}),
        "Outputs": {"Greeting": _output("greeting", "{.data.value}")},
    }


def _judged(name: str, value: str) -> Object:
    """With the value BROKEN it is written and then fails, as a workload with a bad image does."""
    rules = {WAIT: "jsonpath={.data.value}", FAIL: f"jsonpath={{.data.value}}={BROKEN}"}
    return _object("v1", "ConfigMap", name, rules) | {"data": {"value": value}}


def _output(name: str, path: str) -> dict[str, str]:
    return {"Object": f"ConfigMap/{name}", "JsonPath": path}


def _object(version: str, kind: str, name: str, annotations: Object | None = None) -> Object:
    metadata = {"name": name, **({"annotations": annotations} if annotations else {})}
    return {"apiVersion": version, "kind": kind, "metadata": metadata}
