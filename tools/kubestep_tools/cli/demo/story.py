"""The demo's chapters, each of which shows one thing that kubestep does.

The manifests and the chart are those in `examples/demo/`, so a reader can deploy them by hand.
"""

import json
from functools import partial
from typing import Any

from kubestep.inputs.properties.types import ADDONS_TYPE, CHART_TYPE
from kubestep.model.objects.identity import Object
from kubestep_tools.app import app_root
from kubestep_tools.cli.demo.stage import Stage
from kubestep_tools.cli.inputs.chart_files import read_chart

_COUPON = "Coupon.shop.example.com"
_CRD = "CustomResourceDefinition", "coupons.shop.example.com"
_ALARM = {
    "AlarmName": "checkout-errors",
    "Namespace": "shop",
    "MetricName": "CheckoutErrors",
    "Statistic": "Sum",
    "Period": 60,
    "EvaluationPeriods": 1,
    "ComparisonOperator": "GreaterThanThreshold",
    "Threshold": 5,
}
_LASTING = (
    ("Namespace", "shop"),
    ("StorageClass", "fast"),
    ("ConfigMap", "settings"),
    ("Deployment", "web"),
)


def _shop(
    *more: str, volume: str = "gp3", tag: str = "1.0", banner: str = "Welcome"
) -> dict[str, object]:
    texts = ((app_root() / "examples" / "demo" / n).read_text() for n in ("shop.yaml", *more))
    return {
        "Namespace": "shop",
        "Manifest": "---\n".join(texts),
        "Substitutions": {"VolumeType": volume, "Tag": tag, "Banner": banner},
    }


class Story:
    """The deploys of one small shop, from its install to its add-ons."""

    def __init__(self, stage: Stage) -> None:
        self._stage, self._stack = stage, stage.sandbox.stack("demo")
        self._resource = self._stack.resource("Shop")

    def tell(self) -> None:
        """Plays every chapter in order."""
        self._install()
        self._immutable_change()
        self._prune()
        self._rename()
        self._bad_image()
        self._alarm()
        self._chart()
        self._addons()

    def _install(self) -> None:
        stage = self._stage
        stage.chapter(
            "Install", "The Namespace is listed after its contents, the CRD after its instance."
        )
        stage.request(self._resource, "Create", _shop("coupons.yaml", volume="gp2"))
        is_ready = self._get("Deployment", "web")["status"].get("readyReplicas") == 2
        has_coupon = self._get(_COUPON, "launch")
        stage.check("both pods are ready, and the coupon exists.", is_ready and has_coupon)

    def _immutable_change(self) -> None:
        stage, before, changed = self._stage, self._uids(), _shop("coupons.yaml")
        stage.chapter("An immutable change", "The StorageClass goes from gp2 to gp3.")
        stage.request(self._resource, "Update", changed, succeeds=False)
        stage.check("it is still gp2.", self._volume_type() == "gp2")
        stage.request(self._resource, "Update", changed | {"Replace": True}, note="Replace: true")
        recreated = [kind for kind, uid in self._uids().items() if uid != before[kind]]
        stage.check(
            "it is gp3, and nothing else has a new uid.",
            self._volume_type() == "gp3" and recreated == ["StorageClass"],
        )

    def _prune(self) -> None:
        stage = self._stage
        stage.chapter("Prune", "The custom resource and its CRD leave the manifest.")
        stage.request(self._resource, "Update", _shop())
        stage.check("both are gone.", not self._get(*_CRD) and not self._get(_COUPON, "launch"))

    def _rename(self) -> None:
        stage, before, old = self._stage, self._uids(), self._resource
        stage.chapter(
            "Rename", "CloudFormation creates the new resource, then deletes the old one."
        )
        self._resource = self._stack.resource("Storefront")
        stage.request(self._resource, "Create", _shop())
        stage.request(old, "Delete")
        stage.check("every object is still there, with the same uid.", self._uids() == before)

    def _bad_image(self) -> None:
        stage, before = self._stage, self._get("Deployment", "web")["spec"]
        stage.chapter("A bad image", "It comes with a new banner and a new Service.")
        bad = _shop("search.yaml", tag="missing", banner="Sale")
        stage.request(self._resource, "Update", bad, succeeds=False)
        stage.check(
            "the old image and banner are back, and the Service is gone.",
            self._get("Deployment", "web")["spec"] == before
            and self._get("ConfigMap", "settings")["data"] == {"BANNER": "Welcome"}
            and not self._get("Service", "search"),
        )
        with stage.sandbox.cluster_requests() as requests:
            stage.request(self._resource, "Update", _shop(), note="CloudFormation's own rollback")
        stage.check("that wrote nothing.", not requests.writes)

    def _alarm(self) -> None:
        stage, cloudwatch = self._stage, self._stage.sandbox.client("cloudwatch")
        stage.chapter("An alarm", "The new banner is ready at once, but then checkouts fail.")
        cloudwatch.put_metric_alarm(**_ALARM)
        set_off = partial(
            cloudwatch.set_alarm_state,
            AlarmName=_ALARM["AlarmName"],
            StateValue="ALARM",
            StateReason="12 errors in a minute",
        )
        watched = _shop(banner="Sale") | {"Alarms": [_ALARM["AlarmName"]]}
        stage.request(self._resource, "Update", watched, succeeds=False, on_step={"Bake": set_off})
        banner = self._get("ConfigMap", "settings")["data"]["BANNER"]
        stage.check("the old banner is back.", banner == "Welcome")

    def _chart(self) -> None:
        stage, resource = self._stage, self._stack.resource("Cart", CHART_TYPE)
        stage.chapter("A Helm chart", "Its hook migrates the database before each deploy.")
        archive = read_chart(app_root() / "examples" / "demo" / "cart").content
        chart = {"ChartAssetURL": stage.sandbox.upload(archive, "cart.zip"), "Namespace": "shop"}
        stage.request(resource, "Create", dict(chart))
        before, job = self._get("Deployment", "cart"), self._get("Job", "cart-migrate")
        stage.check(
            "the hook's Job had finished before the Deployment was made.",
            job["status"]["completionTime"] <= before["metadata"]["creationTimestamp"],
        )
        broken = {"Values": "{tag: '2.0', migration: {tag: crash}}"}
        note = "with a migration that crashes"
        stage.request(resource, "Update", {**chart, **broken}, note=note, succeeds=False)
        stage.check(
            "the Deployment never got the new image.",
            self._get("Deployment", "cart")["metadata"]["generation"] == 1,
        )

    def _addons(self) -> None:
        stage, resource = self._stage, self._stack.resource("Addons", ADDONS_TYPE)
        stage.chapter("Add-ons", "coredns and kube-proxy become managed, on a stand-in for EKS.")
        stage.request(resource, "Create", {}, note="with only a ClusterName")
        addons = [self._addon(name) for name in ("coredns", "kube-proxy")]
        stage.check(
            f"both are active, at {' and '.join(addon['addonVersion'] for addon in addons)}.",
            all(addon["status"] == "ACTIVE" for addon in addons),
        )
        stage.request(resource, "Update", {"Fargate": True}, note="Fargate: true")
        configuration = json.loads(self._addon("coredns")["configurationValues"])
        stage.check("coredns is set for Fargate.", configuration == {"computeType": "Fargate"})

    def _get(self, kind: str, name: str) -> Object:
        return self._stage.sandbox.kube.get(kind, name, "shop") or {}

    def _uids(self) -> dict[str, str | None]:
        return {k: self._get(k, name).get("metadata", {}).get("uid") for k, name in _LASTING}

    def _volume_type(self) -> str:
        return str(self._get("StorageClass", "fast")["parameters"]["type"])

    def _addon(self, name: str) -> dict[str, Any]:
        sandbox = self._stage.sandbox
        eks = sandbox.client("eks")
        return dict(eks.describe_addon(clusterName=sandbox.cluster_name, addonName=name)["addon"])
