"""The rules for values, patches, hooks and Helm's record, as tables."""

import json

import pytest

from kubestep.features.charts.helm_records import HelmRecord
from kubestep.features.charts.hooks.writes import credited
from kubestep.features.charts.render.post_render import patched, read_patch
from kubestep.features.charts.render.renders import Options, Render, RenderedHook, contents_of
from kubestep.features.charts.source.values import dotted_keys, read_values
from kubestep.model.errors import KubestepError
from kubestep.model.objects.identity import Identity
from kubestep.run.hooks import Hook, deleted_afterwards, hooks_at
from kubestep.store.chart import DeployedChart
from tests.objects import config_map, deployment, job, make, secret, widget_crd

CHART = DeployedChart(
    name="shop",
    version="1",
    release="web",
    namespace="home",
    source="",
    inputs="",
    digest="",
    key="",
)


@pytest.mark.parametrize(
    ("documents", "values"),
    [
        ([], {}),
        (["", "# nothing"], {}),
        (["a: {b: 1, c: 2}", '{"a": {"c": 3}}'], {"a": {"b": 1, "c": 3}}),
        (["a: {b: 1}\n---\n---\na: {c: 2}"], {"a": {"b": 1, "c": 2}}),
        (["a: [1, 2]", "a: [3]"], {"a": [3]}),
        (["a: {b: 1}", "a: null"], {"a": None}),
        (["a: null", "a: {b: 1}"], {"a": {"b": 1}}),
        (["\ufeffa: 'false'\r\nb: false\r\n"], {"a": "false", "b": False}),
        (["a: ${Text}\nb: ${List:json}\nc: ${Other}"], {"a": "x: y", "b": [1], "c": "${Other}"}),
    ],
)
def test_values_merge_as_helms_files_do(documents, values):
    assert read_values(documents, {"Text": "x: y", "List": "[1]"}).values == values


@pytest.mark.parametrize(
    ("documents", "cause"),
    [
        (["- a"], "Values must be a map of values, not a list"),
        (["a: 1", "a: b: c"], "Values.1, line 1"),
        (["a: 1\n---\n- b"], "must be a map of values, not a list"),
        (["a: ${Token[TOKEN.12]}"], "unresolved CDK token"),
    ],
)
def test_bad_values_are_refused_with_their_place(documents, cause):
    with pytest.raises(KubestepError, match=cause):
        read_values(documents, {})


def test_key_in_the_spelling_of_set_is_pointed_out():
    defaults = {"values.yaml": b"image:\n  tag: 1\ngrafana: {}\ngrafana.ini: {}\n"}

    (warning,) = dotted_keys({"image.tag": "2", "grafana.ini": {}, "a.b": 1}, defaults)

    assert "'image.tag'" in warning


OBJECTS = [deployment("web"), deployment("web", "other"), secret("web", key="hunter2-hunter2")]


@pytest.mark.parametrize(
    ("target", "hit"),
    [
        ("Deployment", [0, 1]),
        ("deployment.apps", [0, 1]),
        ("Deployment/web", [0]),
        ("Deployment/home/web", [0]),
        ("Deployment.apps/other/web", [1]),
    ],
)
@pytest.mark.parametrize(
    "text", ["metadata: {labels: {a: b}}", "[{op: add, path: /metadata/labels, value: {a: b}}]"]
)
def test_patch_reaches_a_kind_or_one_object(target, text, hit):
    results = patched(OBJECTS, [read_patch(0, target, text)], "home")

    assert [
        n for n, obj in enumerate(results) if obj["metadata"].get("labels") == {"a": "b"}
    ] == hit
    assert [n for n, obj in enumerate(results) if obj != OBJECTS[n]] == hit


def test_null_in_a_merge_patch_removes_the_field():
    (result,) = patched(
        [config_map("a", x="1", y="2")], [read_patch(0, "ConfigMap", "data: {x: null}")], "home"
    )

    assert result["data"] == {"y": "2"}


@pytest.mark.parametrize(
    ("target", "text", "cause"),
    [
        (
            "Deployment/api",
            "a: b",
            "no Deployment/api. It has Deployment/other/web, Deployment/web.",
        ),
        ("Service", "a: b", "no Service. It has Deployment, Secret."),
        ("a/b/c/d", "a: b", "PostRender.0.Target"),
        ("Secret", "text", "must be a map"),
        ("Secret", "a: '{{resolve:ssm-secure:a}}'", "cannot hold a secret reference"),
        ("Secret", "[{op: remove, path: /stringData/a/b}]", "Secret/web: the patch's `remove at"),
        ("Secret", "[{op: test, path: /stringData/key, value: a}]", "does not fit"),
        ("Secret", "[{op: add, path: /a}]", "does not fit"),
        ("Secret", "[{path: 1}]", "does not fit"),
    ],
)
def test_bad_patch_is_refused_without_quoting_the_object(target, text, cause):
    with pytest.raises(KubestepError, match=cause) as refusal:
        patched(OBJECTS, [read_patch(0, target, text)], "home")

    assert "hunter2" not in str(refusal.value)


def hook(obj, weight=0, policies=(), events=("pre-install",)):
    return Hook(object=obj, weight=weight, delete_policies=policies, events=events)


def test_hooks_go_by_weight_then_name_then_helms_order_of_kinds():
    hooks = [
        hook(config_map("b")),
        hook(job("b")),
        hook(job("a")),
        hook(job("z"), -1),
        hook(job("later"), events=["post-install"]),
    ]

    order = [str(each.identity) for each in hooks_at("pre-install", hooks)]

    assert order == ["Job/z", "Job/a", "ConfigMap/b", "Job/b"]


@pytest.mark.parametrize(
    ("succeeded", "deleted"),
    [(4, ["both", "good"]), (3, ["both", "good"]), (2, ["good"]), (1, ["bad", "good"]), (0, [])],
)
def test_hooks_are_deleted_last_first_and_a_failed_one_only_if_it_says_so(succeeded, deleted):
    hooks = [
        hook(job("good"), policies=["hook-succeeded"]),
        hook(job("bad"), policies=["hook-failed"]),
        hook(widget_crd("example.test"), policies=["hook-succeeded", "hook-failed"]),
        hook(job("both"), policies=["hook-succeeded", "hook-failed"]),
    ]

    assert [each.identity.name for each in deleted_afterwards(hooks, succeeded)] == deleted


@pytest.mark.parametrize(("policies", "is_deleted"), [([], True), (["hook-failed"], False)])
def test_naming_a_delete_policy_turns_the_default_off(policies, is_deleted):
    assert hook(job("a"), policies=policies).is_deleted("before-hook-creation") == is_deleted


def printed(*objects):
    return "".join(f"---\n# Source: shop/templates/a.yaml\n{json.dumps(it)}\n" for it in objects)


RENDER = Render(
    revision=1,
    manifest=printed(config_map("a", text="{{resolve:ssm:a}} ${Name}")),
    crds=printed(widget_crd("example.test")),
    hooks=[
        RenderedHook(manifest=json.dumps(job("migrate")), events=["pre-upgrade"]),
        RenderedHook(manifest="not even an object", events=["test"]),
        RenderedHook(manifest=json.dumps(secret("probe")), events=["test"]),
    ],
)


def test_only_templated_objects_get_helms_marks_and_crds_are_kept():
    (crd, _), (settings, location) = contents_of(RENDER, CHART, Options()).objects

    assert crd["metadata"]["annotations"] == {
        "kubestep.io/delete": "keep",
        "charts.kubestep.io/written-by": "shop@1",
    }
    assert settings["metadata"]["labels"] == {"app.kubernetes.io/managed-by": "Helm"}
    assert settings["metadata"]["annotations"] == {
        "meta.helm.sh/release-name": "web",
        "meta.helm.sh/release-namespace": "home",
    }
    assert settings["data"] == {"text": "{{resolve:ssm:a}} ${Name}"}
    assert location == "shop/templates/a.yaml"


@pytest.mark.parametrize(
    ("options", "kinds"),
    [
        ({}, ["CustomResourceDefinition", "ConfigMap", "Job", "Secret"]),
        ({"skip_crds": True}, ["ConfigMap", "Job", "Secret"]),
        ({"skip_hooks": True}, ["CustomResourceDefinition", "ConfigMap", "Secret"]),
    ],
)
def test_crds_and_hooks_can_be_left_out_but_tests_stay(options, kinds):
    objects, hooks, _ = contents_of(RENDER, CHART, Options(**options))

    assert [obj["kind"] for obj, _ in objects] + [it.identity.kind for it in hooks] == kinds


def test_patches_reach_hooks():
    options = Options(post_render=[read_patch(0, "Job", "spec: {backoffLimit: 9}")])

    assert contents_of(RENDER, CHART, options).hooks[0].object["spec"]["backoffLimit"] == 9


def test_objects_that_share_a_yaml_anchor_are_named_each_by_itself():
    text = """
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: ConfigMap, metadata: &named {generateName: a-}, data: {n: "1"}}
- {apiVersion: v1, kind: ConfigMap, metadata: *named, data: {n: "2"}}
"""

    objects = contents_of(Render(revision=1, manifest=text), CHART, Options()).objects

    assert len({obj["metadata"]["name"] for obj, _ in objects}) == 2


def test_helm_keeps_the_fields_that_it_wrote_in_the_second_in_which_a_hook_began():
    written = {"operation": "Apply", "time": "1970-01-01T00:01:00Z", "fieldsV1": {"f:data": {}}}
    live = {
        "metadata": {"managedFields": [written | {"manager": it} for it in ("helm", "kubectl")]}
    }

    assert [it["manager"] for it in credited(live, since=60.9)] == ["helm", "kubestep-hook"]


def test_chart_may_print_nothing():
    assert contents_of(Render(revision=1, manifest=""), CHART, Options()) == ([], [], [])


def test_hook_with_a_generated_name_gets_the_same_name_each_time():
    text = json.dumps(job("") | {"metadata": {"generateName": "migrate-"}})
    render = Render(revision=1, manifest="", hooks=[{"manifest": text, "events": ["pre-install"]}])

    (name,) = {contents_of(render, CHART, Options()).hooks[0].identity.name for _ in range(2)}

    assert name.startswith("migrate-")


def test_chart_cannot_declare_an_add_on():
    render = Render(revision=1, manifest=printed(make("eks.kubestep.io/v1", "Addon", "coredns")))

    with pytest.raises(KubestepError, match="belongs in Addons"):
        contents_of(render, CHART, Options())


@pytest.mark.parametrize(
    ("statuses", "state", "in_force"),
    [
        ([], None, []),
        (["superseded", "deployed"], "live", [2]),
        (["superseded", "deployed", "failed", "pending-upgrade"], "live", [2, 3, 4]),
        (["pending-install"], "live", [1]),
        (["superseded", "uninstalled"], None, [1, 2]),
        (["deployed", "marker"], "moving", [1]),
        (["marker"], None, []),
        (["deployed", "marker", "failed"], "live", [1, 3]),
        (["superseded"] * 9 + ["deployed", "marker"], "moving", [10]),
    ],
)
def test_helms_record_says_whose_the_release_is(statuses, state, in_force):
    def revision(number, status):
        labels = {"kubestep.io/marker": "true"} if status == "marker" else {"status": status}
        labels["version"] = str(number)
        return secret("") | {"metadata": {"name": str(number), "labels": labels}}

    secrets = [revision(number, status) for number, status in enumerate(statuses, 1)]
    record = HelmRecord.of(sorted(secrets, key=Identity.of))

    assert (record.is_live, record.is_moving) == (state == "live", state == "moving")
    assert [int(it["metadata"]["name"]) for it in record.in_force] == in_force
