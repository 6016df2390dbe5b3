"""What a deploy costs in requests and states. `make bench` measures the time."""

import json

import pytest

from kubestep.model.objects.annotations import WAIT
from kubestep_tools.sandbox.aws.account import arn
from tests.charts.building import chart, hook
from tests.charts.driving import ChartApp
from tests.objects import (
    annotated,
    config_map,
    deployment,
    job,
    manifest,
    namespace_named,
    widget,
    widget_crd,
)
from tests.support.builders import edited, with_container

COUNT = 60
ENV = "/spec/template/spec/containers/0/env"


def settings(**changed):
    names = (f"n{index}" for index in range(COUNT))
    return manifest(*(config_map(name, value=changed.get(name, "old")) for name in names))


@pytest.fixture
def update(sandbox, stack, namespace):
    resource = stack.resource("App")
    assert resource.create(Manifest=settings(), Namespace=namespace).ok

    def send(objects):
        with sandbox.cluster_requests() as requests:
            answer = resource.update(Manifest=objects, Namespace=namespace)
        assert answer.ok, answer.reason
        return answer, requests

    return send


def test_one_change_costs_one_write_a_few_requests_and_no_wait(update):
    answer, requests = update(settings(n7="new"))

    assert len(requests.writes) == 1
    assert len(requests) <= 5
    assert len(answer.states()) <= 16
    assert not [event for event in answer.history() if event["type"] == "WaitStateEntered"]


def test_one_service_account_costs_five_steps_and_36_calls_to_s3(sandbox, app):
    account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "web"}}

    with sandbox.intercept() as calls:
        answer = app.deploy(account)

    steps = [name for name in answer.states() if not name.startswith("After")]
    assert steps == ["Begin", "Diff", "Order", "Apply", "Finish", "Succeeded"]
    assert sum(call.service == "s3" for call in calls) <= 36


def test_charts_file_is_read_back_only_for_helms_record_and_no_step_is_idle(
    sandbox, stack, namespace
):
    files = chart(config_map("a"), hook(config_map("b"), "post-install"))

    with sandbox.intercept() as calls:
        answer = ChartApp(sandbox, stack, namespace).deploy(files)

    steps = [name for name in answer.states() if not name.startswith(("After", "Pause"))]
    assert " ".join(steps) == "Begin Render Diff Order Apply Hook Hook Finish Succeeded"
    reads = [it for it in calls if it.operation == "GetObject" and "/chart.json" in it.path]
    assert [it.function for it in reads] == ["Hook"]


def test_built_in_kinds_that_render_has_looked_up_serve_diff_and_apply(sandbox, stack, namespace):
    with sandbox.intercept() as calls:
        ChartApp(sandbox, stack, namespace).deploy(chart(deployment("web")))

    assert {"Diff", "Apply"} <= {it.function for it in calls if "/deployments/web" in it.path}
    # Verify asks again if it has to wait, since the cluster may be upgraded meanwhile.
    assert {it.function for it in calls if it.path == "/apis/apps/v1"} - {"Verify"} == {"Render"}


def test_crd_that_an_earlier_wave_has_awaited_is_not_read_again(sandbox, app, group):
    with sandbox.cluster_requests() as requests:
        app.deploy(widget_crd(group), annotated(widget(group, "one"), {WAIT: "false"}))

    uris = [each.uri for each in requests]
    written = next(n for n, uri in enumerate(uris) if "/widgets/one?" in uri)
    assert any("/customresourcedefinitions/" in uri for uri in uris[:written])
    assert not any("/customresourcedefinitions/" in uri for uri in uris[written:])


def test_objects_of_a_new_namespace_get_one_dry_run_each_which_still_finds_a_slip(
    sandbox, stack, kube, unique
):
    resource, objects = stack.resource("App"), [namespace_named(unique), config_map("a", unique)]
    slip = config_map("b", unique) | {"dtaa": {}}

    with sandbox.cluster_requests() as requests:
        refused = resource.create(Manifest=manifest(*objects, slip))

    assert "dtaa" in refused.reason and "Nothing was changed" in refused.reason
    assert requests.writes == []
    assert sum(each.dry_run and "/configmaps/" in each.uri for each in requests) == 2


def test_objects_of_a_new_namespace_are_not_looked_for(sandbox, stack, kube, unique):
    objects = manifest(namespace_named(unique), config_map("a", unique, value="1"))

    with sandbox.cluster_requests() as requests:
        assert stack.resource("App").create(Manifest=objects).ok

    assert [each.verb for each in requests if "/configmaps" in each.uri] == ["patch", "patch"]
    assert kube.get("ConfigMap", "a", unique)["data"] == {"value": "1"}


def test_object_that_someone_has_just_put_into_a_new_namespace_is_not_overwritten(
    sandbox, stack, kube, unique
):
    objects = manifest(namespace_named(unique), config_map("a", unique, value="ours"))
    first = iter([config_map("a", unique, value="theirs")])

    def come_between(call):
        if call.function == "Apply" and "/configmaps/a" in call.path:
            for obj in first:
                kube.create(obj)

    with sandbox.intercept(come_between):
        answer = stack.resource("App").create(Manifest=objects, Overwrite=False)

    assert f"ConfigMap/{unique}/a: already exists" in answer.reason
    assert kube.get("ConfigMap", "a", unique)["data"] == {"value": "theirs"}


def test_new_crd_whose_kind_is_taken_fails_though_its_group_is_served(app, kube, group):
    app.deploy(widget_crd(group))
    rival = edited(widget_crd(group), "spec.names.plural", "gadgets")

    reason = app.refusal(widget_crd(group), edited(rival, "metadata.name", f"gadgets.{group}"))

    assert "is already in use" in reason


def test_new_plan_after_a_hook_neither_tries_the_crds_nor_clears_up_again(
    sandbox, stack, namespace, group
):
    bundled = {"crds/widget.yaml": json.dumps(widget_crd(group))}
    migration = hook(job("migrate"), "pre-install", delete="hook-succeeded")

    with sandbox.cluster_requests() as requests:
        answer = ChartApp(sandbox, stack, namespace).deploy(
            chart(config_map("a"), migration, files=bundled)
        )

    assert answer.states().count("Order") == 2
    assert sum(it.dry_run and "/customresourcedefinitions/" in it.uri for it in requests) == 1
    assert [it.verb for it in requests if "/jobs/migrate" in it.uri][-1] == "delete"


def test_role_that_may_not_write_in_a_new_namespace_learns_so_before_that_is_made(
    sandbox, stack, kube, unique
):
    role = arn("iam", f"role/{unique}")
    sandbox.eks.grant_access(role, [unique])
    rules = [
        {"apiGroups": [""], "resources": ["namespaces"], "verbs": ["*"]},
        {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get"]},
    ]
    named = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": unique}}
    kube.create(named | {"kind": "ClusterRole", "rules": rules})
    kube.kubectl("create", "clusterrolebinding", unique, "--clusterrole", unique, "--group", unique)
    kube.kubectl("create", "rolebinding", unique, "--clusterrole", "admin", "--group", unique)
    objects = manifest(namespace_named(unique), config_map("a", unique))

    with sandbox.cluster_requests() as requests:
        answer = stack.resource("App").create(Manifest=objects, RoleArn=role, TimeoutSeconds=3)

    assert f'in the namespace "{unique}"' in answer.reason
    assert requests.writes == []


def test_no_change_costs_no_write_and_no_revision(update):
    answer, requests = update(settings())

    assert (requests.writes, answer.data["Revision"]) == ([], "1")
    assert len(requests) <= 2


def test_objects_edited_or_deleted_by_hand_are_still_mended(update, kube, namespace):
    kube.patch("ConfigMap", "n1", namespace, {"data": {"value": "by hand"}})
    kube.delete("ConfigMap", "n2", namespace)

    _, requests = update(settings(n7="new"))

    assert len(requests.writes) == 3
    for name in ("n1", "n2"):
        assert kube.get("ConfigMap", name, namespace)["data"] == {"value": "old"}


def test_namespace_that_dwarfs_the_release_is_not_listed_whole(sandbox, stack, kube, namespace):
    for index in range(250):
        kube.create(config_map(f"theirs-{index}", namespace))
    ours = manifest(*(config_map(f"ours-{index}") for index in range(10)))

    with sandbox.cluster_requests() as requests:
        assert stack.resource("App").create(Manifest=ours, Namespace=namespace).ok

    assert ["limit=100" in each.uri for each in requests if each.verb == "list"] == [True]


def test_object_whose_status_alone_has_changed_costs_no_dry_run(sandbox, app, group):
    own_name = {"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}
    web = with_container(deployment("web"), env=[own_name])
    steady = web, widget_crd(group, note={"type": "string", "nullable": False})
    app.deploy(*steady, config_map("settings", value="old"))

    with sandbox.cluster_requests() as requests:
        app.deploy(*steady, config_map("settings", value="new"))

    assert ["/settings?" in each.uri for each in requests if each.dry_run] == [True]
    assert sum("/customresourcedefinitions/" in each.uri for each in requests) == 1


@pytest.mark.parametrize(
    "edit",
    [
        {"op": "move", "from": f"{ENV}/0", "path": f"{ENV}/1"},
        {"op": "remove", "path": "/spec/template/metadata/labels/blank"},
        {"op": "add", "path": "/spec/template/spec/nodeSelector/zone", "value": "a"},
    ],
    ids=["order", "blank value", "key of an atomic map"],
)
def test_edit_that_changes_no_declared_value_is_still_mended(app, kube, edit):
    web = edited(deployment("web", replicas=0), "spec.template.metadata.labels.blank", "")
    web = edited(web, "spec.template.spec.nodeSelector", {"disk": "ssd"})
    web = edited(web, "spec.template.spec.containers.0.env", [{"name": "A"}, {"name": "B"}])
    app.deploy(web)
    before = app.get("Deployment", "web")
    kube.request("PATCH", kube.path_of(before), [edit], None, "application/json-patch+json")

    app.deploy(web, TimeoutSeconds=900)

    assert app.get("Deployment", "web")["spec"] == before["spec"]
