"""Charts and kustomizations, from the command to the cluster."""

import json
from contextlib import closing
from pathlib import Path

import pytest

from kubestep.inputs.properties.types import CHART_TYPE
from kubestep.store.bucket import RunKeys
from tests.charts.building import chart, hook, tgz
from tests.charts.repositories import HttpRepository
from tests.cli.manual import documented_keys
from tests.objects import config_map, manifest, secret

SETTINGS = config_map("settings", mode="{{ .Values.mode }}", version="{{ .Chart.Version }}")


def write(folder, files):
    for name, content in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_bytes(content)


def effects(document):
    return {each["name"]: each["effect"] for each in document["objects"]}


@pytest.fixture
def repository():
    with closing(HttpRepository()) as started:
        yield started


def test_a_local_chart_is_planned_with_its_hooks_deployed_and_shown(
    kubestep, cluster, kube, sandbox, namespace
):
    notice = hook(config_map("notice"), "pre-install,post-upgrade")
    ignored = {".helmignore": "draft.yaml", "templates/draft.yaml": "{{ fail `ignored` }}"}
    write("shop", chart(SETTINGS, notice, values={"mode": "a"}, files=ignored))
    Path("prod.yaml").write_text("{mode: b, password: open-sesame}")
    flags = ("shop/Web", "--chart", "shop", "--values", "prod.yaml", "-n", namespace)

    plan = kubestep("plan", *flags)

    assert f"> pre-install ConfigMap/{namespace}/notice" in plan.words
    assert (plan.status, plan.words[-1]) == (1, "Plan: 1 to create, 1 hook to run.")

    applied = kubestep("apply", *flags, "-y", "--json")
    assert "open-sesame" not in sandbox.machine.describe(applied.json["execution"])["input"]
    assert kube.get("ConfigMap", "settings", namespace)["data"]["mode"] == "b"
    assert kubestep("apply", *flags, "-y", "--json").json["revision"] == 1
    for prefix in ("manifests/.cli/chart-", "manifests/.cli/plans/chart-"):
        uploads = sandbox.client("s3").list_object_versions(Bucket=sandbox.bucket, Prefix=prefix)
        assert "Versions" not in uploads

    only_hooks = kubestep("plan", "web", "--values", "-", "--json", stdin="{mode: b, unread: 1}")
    [planned] = only_hooks.json["plans"]
    assert (only_hooks.status, effects(planned)) == (1, {"settings": "unchanged"})
    assert [(it["event"], it["name"]) for it in planned["hooks"]] == [("post-upgrade", "notice")]
    assert planned["hooks"][0].keys() == documented_keys("Each of `hooks`")

    for command in (["status"], ["status", "web"], ["history", "web"]):
        assert "shop 1.0.0" in kubestep(*command).out
    shown = kubestep("status", "web", "--json").json["chart"]
    assert (shown["name"], shown["version"], shown["release_name"]) == ("shop", "1.0.0", "shop")
    assert shown.keys() == documented_keys("A `chart`")
    assert kubestep("history", "web", "--json").json["history"][0]["chart"] == shown


def test_giving_one_part_of_a_charts_release_keeps_the_others(
    kubestep, cluster, stack, kube, sandbox, file_of, repository, unique
):
    for version in ("1.0.0", "2.0.0", "3.0.0"):
        repository.publish(chart(SETTINGS, version=version))
    name, home = f"kubestep/{unique}", f"{unique}-made"
    sandbox.client("secretsmanager").create_secret(Name=name, SecretString="open-sesame")
    reference = f"{{{{resolve:secretsmanager:{name}}}}}"
    resource = stack.resource("Web", CHART_TYPE)
    created = resource.create(
        ClusterName=cluster,
        Namespace=home,
        Repository=repository.url,
        Chart="shop",
        Version="1.0.0",
        Values="mode: ${Mode}",
        Substitutions={"Mode": reference},
        PostRender=[{"Target": "ConfigMap", "Patch": "data: {patched: here}"}],
        Manifest=manifest(secret("db", password=reference)),
    )
    assert created.ok, created.reason

    upgraded = kubestep("apply", resource.release, "--version", "2.0.0", "-y", "--json")
    assert effects(upgraded.json) == {
        home: "unchanged",
        "db": "unchanged",
        "settings": "configured",
    }
    assert "open-sesame" not in sandbox.machine.describe(upgraded.json["execution"])["input"]

    replaced = kubestep("apply", resource.release, "-f", file_of(config_map("new")), "-y", "--json")
    assert effects(replaced.json) == {
        home: "unchanged",
        "settings": "unchanged",
        "new": "created",
        "db": "deleted",
    }
    assert "The chart stays at shop 2.0.0." in replaced.err
    data = kube.get("ConfigMap", "settings", home)["data"]
    assert data == {"mode": "open-sesame", "version": "2.0.0", "patched": "here"}

    assert "write the name in full" in kubestep("apply", "web", "--version", "3.0.0", "-y").err
    assert "Unlike helm's" in kubestep("plan", "web", "--version", "3.0.0", "--set", "mode=c").err
    for run in (upgraded, replaced):
        key = RunKeys(run.json["execution"].rpartition(":")[2]).request
        sandbox.client("s3").delete_object(Bucket=sandbox.bucket, Key=key)
    assert kubestep("apply", resource.release, "--version", "3.0.0", "-y").status == 0
    assert kube.get("ConfigMap", "settings", home)["data"] == data | {"version": "3.0.0"}


def test_a_templates_chart_is_planned_from_an_asset_that_is_not_published(
    kubestep, cluster, namespace
):
    write("asset.1", chart(SETTINGS, hook(config_map("notice"), "post-install")))
    asset = {"source": {"path": "asset.1"}, "destinations": {"here": {"objectKey": "1.zip"}}}
    is_substituted = "[{op: test, path: /data/mode, value: b}]"
    properties = {
        "ClusterName": cluster,
        "Namespace": namespace,
        "ChartAssetURL": {"Fn::Sub": "s3://cdk-assets-${AWS::Region}/1.zip"},
        "Values": ["mode: a", "mode: ${Mode}"],
        "Substitutions": {"Mode": "b"},
        "Manifest": manifest(config_map("extra")),
        "PostRender": [{"Target": "ConfigMap/settings", "Patch": is_substituted}],
    }
    resources = {"Web": {"Type": CHART_TYPE, "Properties": properties}}
    Path("Shop.template.json").write_text(json.dumps({"Resources": resources}))
    Path("Shop.assets.json").write_text(json.dumps({"files": {"1": asset}}))

    [plan] = kubestep("plan", "-t", "Shop.template.json", "--json").json["plans"]

    assert (plan["errors"], plan["warnings"]) == ([], [])
    assert effects(plan) == {"settings": "created", "extra": "created"}
    assert [each["event"] for each in plan["hooks"]] == ["post-install"]


def test_a_fault_in_a_chart_names_the_users_own_file(kubestep, cluster):
    Path("shop.tgz").write_bytes(tgz({"Chart.yaml": b"name: shop"}))

    plan = kubestep("plan", "shop/Web", "--chart", "shop.tgz")

    assert plan.status == 2
    assert "Chart shop.tgz: Chart.yaml must be YAML with a name and a version." in plan.out


def test_a_kustomization_is_built_on_the_users_machine(
    kubestep, cluster, sandbox, namespace, monkeypatch
):
    monkeypatch.setenv("PATH", str(sandbox.control_plane.binaries))
    settings = json.dumps(config_map("settings")).encode()
    write("base", {"kustomization.yaml": b"resources: [app.json]", "app.json": settings})
    write("prod", {"kustomization.yaml": b"{resources: [../base], namePrefix: prod-}"})

    [plan] = kubestep("plan", "shop/Web", "-k", "prod", "-n", namespace, "--json").json["plans"]
    refused = kubestep("plan", "shop/Web", "-k", ".")

    assert effects(plan) == {"prod-settings": "created"}
    assert refused.status == 2
    assert "kustomize cannot build .: unable to find one of 'kustomization.yaml'" in refused.err
