"""Objects that a chart prints as hooks and plain, and what hooks and controllers write."""

from tests.charts.building import chart, hook
from tests.charts.driving import ChartApp
from tests.objects import annotated, config_map, job, make, uid
from tests.support.answers import ok
from tests.support.builders import failing_job, settings

ACCOUNT = make("v1", "ServiceAccount", "web")
SETTINGS = settings("{{ .Values.value }}")


def test_object_that_becomes_a_hook_stays_until_the_chart_drops_it(sandbox, stack, app):
    app.deploy(chart(SETTINGS, ACCOUNT))
    before = uid(app.get("ServiceAccount", "web"))
    second = chart(SETTINGS, hook(annotated(ACCOUNT, {"note": "new"}), "pre-upgrade"))

    app.deploy(second)
    app.deploy(second, Values="value: b", SkipHooks=True)
    renamed = ChartApp(sandbox, stack, app.namespace, "Renamed")
    renamed.deploy(second, Values="value: b")
    ok(app.delete())

    account = app.get("ServiceAccount", "web")
    assert (uid(account), account["metadata"]["annotations"]["note"]) == (before, "new")
    assert renamed.by_hand("check")["drift"] == "none"
    renamed.deploy(chart(SETTINGS))
    assert app.get("ServiceAccount", "web") is None
    ok(renamed.roll_back())
    assert app.get("ServiceAccount", "web")


def test_hook_that_becomes_a_plain_object_is_adopted_and_a_rollback_leaves_it(app):
    app.deploy(chart(SETTINGS, hook(ACCOUNT, "pre-install")))
    before = uid(app.get("ServiceAccount", "web"))

    app.deploy(chart(SETTINGS, ACCOUNT))
    app.by_hand("rollback")
    assert uid(app.get("ServiceAccount", "web")) == before

    app.deploy(chart(SETTINGS, ACCOUNT, version="2.0.0"))
    ok(app.delete())
    assert app.get("ServiceAccount", "web") is None


def test_plain_job_may_become_a_hook(app):
    app.deploy(chart(SETTINGS, job("migrate")))
    before = uid(app.get("Job", "migrate"))

    app.deploy(chart(SETTINGS, hook(job("migrate"), "pre-upgrade")))

    assert uid(app.get("Job", "migrate")) != before


def test_migration_sees_the_hooks_copy_of_a_plain_object(sandbox, stack, unique):
    app, seen = ChartApp(sandbox, stack, f"new-{unique}"), []
    copy = hook(
        settings("early {{ .Values.value }}"), "pre-install,pre-upgrade", -1, "hook-succeeded"
    )

    def files(migration):
        return chart(SETTINGS, copy, hook(migration, "pre-install,pre-upgrade"))

    def as_the_job_would(call):
        if call.is_write and call.method == "PATCH" and "/jobs/" in call.path:
            seen.append(app.data()["value"])

    with sandbox.intercept(as_the_job_would):
        app.deploy(files(job("migrate")), Values="value: a")
        app.deploy(files(job("migrate")), Values="value: b")
        assert app.config_maps == {"settings": "b"}
        app.refusal(files(failing_job("migrate")), Values="value: c")

    assert (seen, app.config_maps) == (["early a", "early b", "early c"], {"settings": "b"})
    ok(app.delete())
    assert app.config_maps == {}


def test_kept_object_is_adopted_when_another_stack_installs_the_chart_again(sandbox, app, unique):
    files = chart(annotated(SETTINGS, {"helm.sh/resource-policy": "keep"}))
    app.deploy(files, Values="value: a")
    ok(app.delete())

    again = ChartApp(sandbox, sandbox.stack(f"other-{unique}"), app.namespace)
    assert "already exists" in again.refusal(files, Release="other")
    ok(again.create(files, Values="value: b"))

    assert app.config_maps == {"settings": "b"}


def test_labels_of_a_hook_or_on_the_charts_namespace_are_no_drift(sandbox, stack, kube, unique):
    app = ChartApp(sandbox, stack, f"new-{unique}")

    def label(kind, name, text):
        kube.kubectl("label", "--overwrite", kind, name, text, "--namespace", app.namespace)

    def as_the_job_would(call):
        if call.is_write and "/jobs/" in call.path:
            label("configmap", "settings", "hooked=yes")
            label("namespace", app.namespace, "exempt=yes")

    with sandbox.intercept(as_the_job_would):
        # So many of one kind are listed, and the Namespace is read alone.
        others = [config_map(f"other-{number}") for number in range(10)]
        app.deploy(chart(SETTINGS, *others, hook(job("label"), "post-install")))
    assert app.by_hand("check")["drift"] == "none"

    label("namespace", app.namespace, "later=yes")
    assert app.by_hand("check")["drift"] == "none"

    label("configmap", "settings", "stray=yes")
    assert app.by_hand("check")["drift"] != "none"
    app.by_hand("reconcile", remove_added=True)
    labels = app.get("ConfigMap", "settings")["metadata"]["labels"]
    assert labels.keys() & {"hooked", "stray"} == {"hooked"}
    assert {"exempt", "later"} <= kube.get("Namespace", app.namespace)["metadata"]["labels"].keys()


def test_webhook_that_its_controller_has_closed_stays_closed(app, kube, unique):
    webhook = {
        "name": "check.example.test",
        "failurePolicy": "Ignore",
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
        "clientConfig": {"service": {"name": "absent", "namespace": app.namespace}},
    }
    kind = "ValidatingWebhookConfiguration"

    def configuration(**fields):
        return make("admissionregistration.k8s.io/v1", kind, unique, webhooks=[webhook | fields])

    def set_policy(manager):
        change = '[{"op": "replace", "path": "/webhooks/0/failurePolicy", "value": "Fail"}]'
        kube.kubectl("patch", kind, unique, "--type=json", "-p", change, "--field-manager", manager)

    app.deploy(chart(configuration(timeoutSeconds=5)))
    set_policy("kubectl-edit")
    assert app.by_hand("check")["drift"] != "none"
    app.by_hand("reconcile")

    set_policy("pilot-discovery")
    assert app.by_hand("check")["drift"] == "none"
    app.deploy(chart(configuration(timeoutSeconds=6)))

    (live,) = kube.get(kind, unique)["webhooks"]
    assert (live["failurePolicy"], live["timeoutSeconds"]) == ("Fail", 6)
    ok(app.delete())
