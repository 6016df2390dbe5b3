"""When a chart's hooks run, in what order, and what becomes of their objects."""

from tests.charts.building import chart, hook
from tests.charts.driving import ChartApp, deeds
from tests.objects import (
    CRASHING_IMAGE,
    config_map,
    job,
    make,
    namespace_named,
    pod_template,
    secret,
    uid,
    volume_claim,
)
from tests.support.answers import failed, ok
from tests.support.app import App
from tests.support.builders import edited, failing_job, settings

EVENTS = [
    f"{when}-{what}"
    for what in ("install", "upgrade", "rollback", "delete")
    for when in ("pre", "post")
]
SETTINGS = settings("{{ .Values.value }}")


def pod(name, **options):
    return make(
        "v1", "Pod", name, spec=pod_template(name, restartPolicy="Never", **options)["spec"]
    )


def marks(suffix=""):
    """One hook for each event, which is done as soon as it exists."""
    return [hook(secret(f"{event}{suffix}"), event) for event in (*EVENTS, "test")]


def hooks_in(done):
    return [it.removeprefix("+secrets/") for it in done if it.startswith("+secrets/")]


def test_each_request_runs_the_hooks_that_helm_would(sandbox, stack, app):
    first, second = (chart(SETTINGS, *marks(f"-{n}"), values={"value": n}) for n in (1, 2))
    renamed = ChartApp(sandbox, stack, app.namespace, "Renamed")

    def hooks_of(request):
        with deeds(sandbox) as done:
            request()
        return hooks_in(done)

    assert app.plan(first)["hooks"] == {
        event: [f"Secret/{app.namespace}/{event}-1"] for event in EVENTS[:2]
    }
    assert hooks_of(lambda: app.deploy(first)) == ["pre-install-1", "post-install-1"]
    assert hooks_of(lambda: app.deploy(first, config_map("more"))) == []
    assert hooks_of(lambda: app.by_hand("reconcile")) == []
    assert hooks_of(lambda: app.deploy(second)) == ["pre-upgrade-2", "post-upgrade-2"]
    back = ["pre-rollback-1", "post-rollback-1"]
    assert hooks_of(lambda: ok(app.roll_back())) == back
    assert hooks_of(lambda: app.refusal(second, failing_job())) == ["pre-upgrade-2", *back]
    assert hooks_of(lambda: app.deploy(second, SkipHooks=True)) == []
    assert hooks_of(lambda: app.by_hand("rollback")) == back
    assert hooks_of(lambda: (renamed.deploy(first), ok(app.delete()))) == []
    assert list(renamed.by_hand("plan", of="delete")["hooks"]) == EVENTS[-2:]
    with deeds(sandbox) as done:
        ok(renamed.delete())
    assert done == ["+secrets/pre-delete-1", "-configmaps/settings", "+secrets/post-delete-1"]


def test_hooks_go_in_helms_order_and_are_deleted_only_after_the_last(sandbox, app):
    tidy = "hook-succeeded"
    files = chart(
        SETTINGS,
        hook(job("b", ttlSecondsAfterFinished=0), "pre-install"),
        hook(pod("a"), "pre-install", delete=tidy),
        hook(make("v1", "ServiceAccount", "z"), "pre-install", -1, tidy),
        hook(job("check"), "post-install"),
    )

    with deeds(sandbox) as done:
        answer = app.deploy(files)

    assert done == [
        *("+serviceaccounts/z", "+pods/a", "+jobs/b", "-pods/a", "-serviceaccounts/z"),
        *("+configmaps/settings", "+jobs/check"),
    ]
    app.kube.wait_for(lambda: app.get("Job", "b") is None)
    assert app.get("Job", "check")["status"]["succeeded"] == 1
    assert app.head.committed.objects == 1
    assert answer.reason.startswith("Execution")


def test_what_hooks_need_goes_before_them_and_what_needs_the_chart_after(sandbox, stack, unique):
    app = ChartApp(sandbox, stack, f"new-{unique}")
    migrate = edited(job("migrate"), "spec.template.spec.serviceAccountName", "migrator")
    files = chart(SETTINGS, hook(migrate, "pre-install"), hook(secret("last"), "post-install"))
    user = edited(
        config_map("user"), "metadata.annotations", {"kubestep.io/depends-on": "ConfigMap/settings"}
    )

    with deeds(sandbox) as done:
        app.deploy(files, user, make("v1", "ServiceAccount", "migrator"))

    assert done == [
        *(f"+namespaces/{app.namespace}", "+serviceaccounts/migrator", "+jobs/migrate"),
        *("+configmaps/settings", "+secrets/last", "+configmaps/user"),
    ]


def test_objects_may_need_what_a_pre_hook_makes(sandbox, stack, unique):
    app = ChartApp(sandbox, stack, f"new-{unique}")
    home = hook(namespace_named(app.namespace), "pre-install,pre-upgrade")
    app.deploy(chart(SETTINGS, home), Values="value: a")
    before = uid(app.get("ConfigMap", "settings"))

    app.deploy(chart(SETTINGS, home), Values="value: b")

    assert (app.data(), uid(app.get("ConfigMap", "settings"))) == ({"value": "b"}, before)


def test_failed_pre_hook_that_vanishes_at_once_fails_the_run_and_leaves_the_objects(sandbox, app):
    app.deploy(chart(SETTINGS), Values="value: old")
    crash = job("migrate", image=CRASHING_IMAGE, backoffLimit=0, ttlSecondsAfterFinished=0)
    helper = hook(secret("helper"), "pre-upgrade", -1, "hook-succeeded")
    files = chart(SETTINGS, helper, hook(crash, "pre-upgrade"), hook(job("never"), "pre-upgrade"))

    with deeds(sandbox) as done:
        reason = app.refusal(files, Values="value: new")

    assert reason.startswith(f"Job/{app.namespace}/migrate: the pre-upgrade hook failed: ")
    assert done == ["+secrets/helper", "+jobs/migrate", "-secrets/helper"]
    assert app.config_maps == {"settings": "old"}


def test_failed_post_hook_is_undone_prunes_nothing_and_does_not_block_the_next_try(app):
    app.deploy(chart(SETTINGS, config_map("dropped")), Values="value: old")
    before = uid(app.get("ConfigMap", "dropped"))

    def checked_by(**options):
        return chart(
            SETTINGS, hook(pod("check", **options), "post-upgrade", delete="hook-succeeded")
        )

    reason = app.refusal(checked_by(image=CRASHING_IMAGE), Values="value: new")

    assert "the post-upgrade hook failed" in reason
    assert "Restored revision 1." in reason
    assert (app.data(), uid(app.get("ConfigMap", "dropped"))) == ({"value": "old"}, before)
    assert app.get("Pod", "check")["status"]["phase"] == "Failed"
    app.deploy(checked_by(), Values="value: new")
    assert app.config_maps == {"settings": "new"}


def test_hook_that_never_ends_is_given_up_and_deleted_under_its_policy(app):
    stuck = hook(job("stuck", suspend=True), "pre-install", delete="hook-failed")

    reason = app.refusal(chart(SETTINGS, stuck), TimeoutSeconds=8)

    assert "stuck: the pre-install hook failed" in reason
    assert (app.get("Job", "stuck"), app.config_maps) == (None, {})


def test_failed_hook_on_the_way_back_is_only_a_warning(app):
    files = chart(SETTINGS, hook(failing_job("undo"), "pre-rollback"))
    app.deploy(files, Values="value: old")
    app.deploy(files, Values="value: new")

    answer = ok(app.roll_back())

    assert "undo: the pre-rollback hook failed" in answer.reason
    assert app.config_maps == {"settings": "old"}


def test_failed_pre_delete_hook_stops_the_delete_before_anything_is_deleted(app):
    files = chart(SETTINGS, hook(failing_job("drain"), "pre-delete"))
    app.deploy(files, Values="value: a")

    assert "the pre-delete hook failed" in failed(app.delete()).reason

    assert app.config_maps == {"settings": "a"}
    app.deploy(files, Values="value: a", SkipHooks=True)
    ok(app.delete())


def test_post_delete_hook_whose_namespace_went_with_the_release_is_a_warning(
    sandbox, stack, unique
):
    app = ChartApp(sandbox, stack, f"new-{unique}")
    app.deploy(chart(SETTINGS, hook(job("tidy"), "post-delete")), namespace_named(app.namespace))

    assert "its Namespace has been deleted" in ok(app.delete()).reason


def test_object_that_a_pre_hook_deletes_is_made_again(sandbox, app):
    files = chart(SETTINGS, config_map("steady", value="a"), hook(job("clean"), "pre-upgrade"))
    app.deploy(files, Values="value: old")

    def as_the_job_would(call):
        if call.is_write and "/jobs/" in call.path:
            app.kube.delete("ConfigMap", "steady", app.namespace)

    with sandbox.intercept(as_the_job_would):
        app.deploy(files, Values="value: new")

    assert app.config_maps == {"settings": "new", "steady": "a"}


def test_hook_is_checked_before_anything_is_written_and_takes_no_strangers_place(sandbox, app):
    theirs = app.kube.create(secret("theirs", app.namespace, key="value"))
    invalid = edited(job("check"), "spec.template.spec.restartPolicy", "Sometimes")

    with sandbox.cluster_requests() as requests:
        taken = app.refusal(chart(SETTINGS, hook(secret("theirs"), "post-install")))
        bad = app.refusal(chart(SETTINGS, hook(invalid, "post-install")))

    assert "theirs: an object of that name exists" in taken
    assert "restartPolicy" in bad
    assert (requests.writes, app.get("Secret", "theirs")) == ([], theirs)


def test_hook_is_checked_though_its_namespace_is_yet_to_be_made(sandbox, stack, unique):
    invalid = edited(job("check"), "spec.template.spec.restartPolicy", "Sometimes")

    with sandbox.cluster_requests() as requests:
        reason = ChartApp(sandbox, stack, unique).refusal(chart(hook(invalid, "post-install")))

    assert "restartPolicy" in reason
    assert requests.writes == []


def test_delete_policy_takes_no_bound_volume(app):
    files = chart(SETTINGS, hook(volume_claim("data"), "pre-install,pre-upgrade"))
    app.deploy(files, Values="value: a")
    mounted = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    app.kube.create(edited(pod("user", volumes=mounted), "metadata.namespace", app.namespace))
    app.kube.wait_for(lambda: app.get("PersistentVolumeClaim", "data")["spec"].get("volumeName"))
    before = uid(app.get("PersistentVolumeClaim", "data"))

    app.deploy(files, Values="value: b")

    claim = app.get("PersistentVolumeClaim", "data")
    assert (uid(claim), claim["metadata"].get("deletionTimestamp")) == (before, None)


def test_plain_manifest_leaves_out_hooks_that_an_install_would_not_run(sandbox, stack, namespace):
    app = App(sandbox, stack, namespace)
    events = {"a": "test", "b": "pre-delete, post-rollback", "c": "pre-install,pre-delete"}

    answer = app.deploy(*(hook(config_map(name), it) for name, it in events.items()))

    assert list(app.config_maps) == ["c"]
    assert answer.reason.count("Custom::HelmChart") == 3
