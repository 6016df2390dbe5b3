import base64
import json

import pytest

from kubestep_tools.cli.remote.events import Step
from kubestep_tools.cli.remote.execution import Execution
from tests.objects import CRASHING_IMAGE, annotated, config_map, job, manifest, secret, uid
from tests.support.app import App
from tests.support.builders import settings


def test_a_release_can_be_applied_rolled_back_deleted_and_brought_back(
    kubestep, cluster, file_of, kube, namespace
):
    def mode():
        return kube.get("ConfigMap", "settings", namespace)["data"]["mode"]

    first = manifest(config_map("settings", mode="a"))
    created = kubestep("apply", "shop/Web", "-f", "-", "-n", namespace, "--yes", stdin=first)
    assert created.status == 0
    assert created.words[-1] == "Done: shop/Web is at revision 1: 1 created."
    steps = [line for line in created.err.splitlines() if line.isalpha()]
    assert steps == ["Begin", "Diff", "Order", "Apply", "Finish"]
    assert "\x1b" not in created.out + created.err

    updated = kubestep(
        "apply", "web", "-f", file_of(config_map("settings", mode="b")), "-y", "--json"
    )
    assert (updated.json["revision"], updated.json["counts"], mode()) == (2, {"configured": 1}, "b")

    assert kubestep("rollback", "web", "-y").status == 0
    assert mode() == "a"

    assert kubestep("delete", "web", "-y").words[-1] == "Done: shop/Web is deleted: 1 deleted."
    assert kube.get("ConfigMap", "settings", namespace) is None
    assert "--all shows 1 deleted" in kubestep("status").err
    assert kubestep("status", "--all", "--json").json["releases"][0]["state"] == "deleted"
    assert "rollback" in kubestep("reconcile", "web", "-y").err

    assert kubestep("rollback", "web", 2, "-y").status == 0
    assert mode() == "b"
    history = kubestep("history", "web", "--json").json["history"]
    assert [(row["revision"], row["action"], row["result"], row["same_as"]) for row in history] == [
        (1, "apply", "superseded", None),
        (2, "apply", "superseded", None),
        (3, "rollback", "superseded", 1),
        (None, "delete", "succeeded", None),
        (4, "rollback", "current", 2),
    ]


def test_secrets_reach_neither_the_execution_nor_stay_in_the_upload(
    kubestep, cluster, file_of, kube, sandbox, namespace
):
    path = file_of(secret("db", written="in-the-file", given="${Password}"))
    flags = ("-n", namespace, "--set", "Password=on-the-command-line", "--yes", "--json")

    result = kubestep("apply", "shop/Db", "-f", path, *flags)

    data = kube.get("Secret", "db", namespace)["data"]
    values = [base64.b64decode(data[key]).decode() for key in ("written", "given")]
    assert values == ["in-the-file", "on-the-command-line"]
    execution = result.json["execution"]
    seen = json.dumps(sandbox.machine.history(execution), default=str) + result.out + result.err
    assert not [value for value in (*values, *data.values()) if value in seen]
    uri = json.loads(sandbox.machine.describe(execution)["input"])["properties"]["ManifestS3Uri"]
    key = uri.removeprefix(f"s3://{sandbox.bucket}/")
    left = sandbox.client("s3").list_object_versions(Bucket=sandbox.bucket, Prefix=key)
    assert key.startswith("manifests/") and "Versions" not in left


def test_apply_keeps_what_the_template_set_and_status_flags_the_difference(
    kubestep, deploy, file_of, kube, namespace
):
    outputs = {"Colour": {"Object": "ConfigMap/settings", "JsonPath": "{.data.colour}"}}
    properties = {"Substitutions": {"Colour": "red"}, "PruneAllowlist": ["core/v1/Secret"]}
    settings = config_map("settings", colour="${Colour}")
    resource = deploy("Web", settings, config_map("old"), Outputs=outputs, **properties)
    assert "*" not in kubestep("status").out

    fix = file_of(config_map("settings", colour="dark ${Colour}"))
    applied = kubestep("apply", resource.release, "-f", fix, "--yes")

    assert "Colour: dark red" in applied.words
    assert "CloudFormation deploys this release" in applied.err
    assert kube.get("ConfigMap", "old", namespace)
    assert " 2* " in kubestep("status").out
    assert "CloudFormation last sent, which is revision 1" in kubestep("status", "web").out

    assert kubestep("rollback", "web", "--yes").status == 0
    status = kubestep("status", "web", "--json").json
    assert (status["revision"], status["differs_from_cloudformation"]) == (3, False)


def test_apply_leaves_a_releases_add_ons_alone(kubestep, deploy, file_of):
    deploy("Web", config_map("settings"), Addons={"vpc-cni": {"Wait": False}})

    plan = kubestep("apply", "web", "-f", file_of(config_map("settings")), "--dry-run")

    assert (plan.status, plan.words[-1]) == (0, "No changes: 2 unchanged.")


def test_a_failed_run_is_told_with_its_cause_and_its_restore(kubestep, deploy, file_of, namespace):
    deploy("Web", config_map("settings", mode="a"))
    path = file_of(
        config_map("settings", mode="b"), job("migrate", image=CRASHING_IMAGE, backoffLimit=0)
    )

    failed = kubestep("apply", "web", "-f", path, "--yes")

    assert failed.status == 1
    restoring = failed.words[failed.words.index("Restoring:") :]
    assert f"- deleted Job/{namespace}/migrate" in restoring
    assert f"Error: Job/{namespace}/migrate: " in failed.out
    assert "Restored revision 1." in restoring
    assert "Apply (restoring)" in failed.err.splitlines()
    status = kubestep("status", "web")
    assert "State: failed" in status.words
    assert f"ConfigMap/{namespace}/settings created" in status.words
    for screen in (status, kubestep("history", "web")):
        assert f"Job/{namespace}/migrate: " in screen.out


def test_without_a_terminal_or_yes_the_plan_is_shown_and_nothing_done(
    kubestep, deploy, kube, namespace
):
    deploy("Web", config_map("settings"))

    refused, dry = kubestep("delete", "web", stdin="y\n"), kubestep("forget", "web", "--dry-run")

    assert (refused.status, dry.status) == (2, 1)
    assert f"- delete ConfigMap/{namespace}/settings" in refused.words
    assert "Add --yes" in refused.err
    assert f"= keep ConfigMap/{namespace}/settings" in dry.words
    before = kube.get("ConfigMap", "settings", namespace)

    assert kubestep("forget", "web", "--yes").status == 0
    assert uid(kube.get("ConfigMap", "settings", namespace)) == uid(before)
    assert kubestep("status", "web", "--json").json["state"] == "forgotten"


@pytest.mark.parametrize(("action", "state"), [("forget", "forgotten"), ("delete", "deleted")])
def test_a_release_ended_by_hand_is_not_flagged_once_its_resource_goes(
    kubestep, deploy, action, state
):
    resource = deploy("Web", config_map("settings"))
    assert kubestep(action, "web", "--yes").status == 0
    assert (resource.release in kubestep("status").out) == (action == "delete")

    assert resource.delete().ok

    assert kubestep("status", "--json").json == {"releases": []}
    [release] = kubestep("status", "--all", "--json").json["releases"]
    assert (release["state"], release["differs_from_cloudformation"]) == (state, False)


def test_a_warning_comes_once_and_names_the_users_file(kubestep, cluster, file_of, namespace):
    hook = annotated(config_map("hook", namespace), {"helm.sh/hook": "test"})

    [warning] = kubestep("apply", "shop/Web", "-f", file_of(hook), "-y", "--json").json["warnings"]

    assert warning.startswith("app.json, line 1: ") and "Helm hook" in warning


def test_a_plan_says_whether_an_add_ons_software_goes_with_it(kubestep, deploy):
    addons = {"vpc-cni": {"Wait": False}, "metrics-server": {"Preserve": False}}
    deploy("Web", Addons=addons)

    [plan] = kubestep("delete", "web", "--dry-run", "--json").json["plans"]

    assert {each["name"]: each["reason"] for each in plan["objects"]} == {
        "vpc-cni": "its software stays running",
        "metrics-server": "its software goes with it",
    }


def test_progress_has_every_object_even_if_the_run_is_over_before_it_is_read(
    sandbox, stack, namespace
):
    app = App(sandbox, stack, namespace)
    app.deploy(settings("1"), config_map("old"))
    arn = app.update(settings("2")).pending.execution_arn

    events = Execution(sandbox.client("stepfunctions"), app.store, arn).events()

    told = [e.name if isinstance(e, Step) else e.result.effect for e in events if e]
    assert told[3:] == ["Apply", "configured", "Prune", "deleted", "Finish"]


def test_a_new_name_inside_an_old_one_never_touches_that_release(
    kubestep, deploy, file_of, kube, namespace
):
    name = deploy("WebCache", config_map("cache")).release.removesuffix("Cache")

    deleted = kubestep("delete", name, "--yes")
    by_part = kubestep("apply", "web", "-f", file_of(config_map("web")), "--yes")
    applied = kubestep("apply", name, "-f", file_of(config_map("web", namespace)), "-y", "--json")

    assert (deleted.status, by_part.status, applied.json["release"]) == (2, 2, name)
    assert kube.get("ConfigMap", "cache", namespace)


def test_a_run_that_is_stopped_is_reported_as_such(kubestep, cluster, file_of, sandbox, namespace):
    stopped = []

    def stop_once(call):
        if call.function == "Diff" and not stopped:
            stopped.append(sandbox.machine.find("cli-apply"))
            sandbox.machine.stop(stopped[0])

    with sandbox.intercept(stop_once):
        result = kubestep("apply", "shop/Web", "-f", file_of(config_map("a", namespace)), "-y")

    assert result.status == 1
    assert "The execution was stopped" in result.out


def test_apply_keeps_the_releases_readiness_rules(kubestep, deploy, file_of):
    rules = {"ConfigMap": {"Fail": "jsonpath={.data.colour}=red"}}
    resource = deploy("Web", config_map("settings", colour="blue"), Readiness=rules)

    bad = file_of(config_map("settings", colour="red"))
    applied = kubestep("apply", resource.release, "-f", bad, "--yes")

    assert applied.status != 0
    assert "{.data.colour} is red" in applied.out + applied.err
