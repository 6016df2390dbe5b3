"""Breaks each write that Render and Hook make in one upgrade, and counts how often hooks ran.

By default each write is followed by a kill. KUBESTEP_FAULTS=all gives each of them every fault.
"""

import itertools
import json
import os
import secrets
from concurrent.futures import ThreadPoolExecutor

import pytest

from kubestep.features.charts.render.renders import Render
from tests.charts.building import chart, hook
from tests.charts.driving import ChartApp, deeds
from tests.faults import injection
from tests.faults.injection import OF_WRITES, Injector, tracing_callers
from tests.objects import config_map, job, make, namespace_named, pod_template

_POD = make("v1", "Pod", "check", spec=pod_template("check", restartPolicy="Never")["spec"])
CHART = chart(
    config_map("settings", value="{{ .Values.value }}", random="{{ randAlphaNum 16 }}"),
    hook(make("v1", "ServiceAccount", "helper"), "pre-upgrade", -1, "hook-succeeded"),
    hook(job("migrate", ttlSecondsAfterFinished=0), "pre-upgrade"),
    hook(config_map("note", random="{{ randAlphaNum 16 }}"), "post-install,post-upgrade", -1),
    hook(_POD, "post-upgrade", delete="hook-succeeded"),
)
MADE_BY_THE_UPGRADE = [
    *("configmaps/note", "jobs/migrate", "pods/check"),
    *("secrets/sh.helm.release.v1.shop.v2", "serviceaccounts/helper"),
]
KILL_AFTER = next(each for each in OF_WRITES if each.name == "kill after")


def upgrade(sandbox, point=None, breakage=None):
    """Returns the run's injector, once the run has been found to end as it should."""
    token = f"t{secrets.token_hex(4)}"
    sandbox.kube.create(namespace_named(token))
    app = ChartApp(sandbox, sandbox.stack(token), token)
    app.deploy(CHART, Values="value: old")
    injector = Injector(token, point, breakage)
    with sandbox.cluster_requests() as requests, sandbox.intercept(injector):
        answer = app.update(CHART, Values="value: new")

    case = f"{point}: {breakage and breakage.name}"
    assert answer.ok, f"{case}: {answer.reason}"
    paths = [it.uri.partition("?")[0] for it in requests.writes if it.code == 201]
    made = [path.partition(f"/{token}/")[2] for path in paths if f"/{token}/" in path]
    assert sorted(made) == MADE_BY_THE_UPGRADE, case
    assert app.data()["value"] == "new", case
    assert (app.get("ServiceAccount", "helper"), len(answer.pending.answers)) == (None, 1), case
    app.kube.wait_for(lambda: not (app.get("Job", "migrate") or app.get("Pod", "check")))
    return injector


@pytest.mark.timeout(1800)
def test_finished_hook_is_not_run_again_whichever_write_is_broken(sandbox):
    with tracing_callers():
        points = upgrade(sandbox).points
        points = [it for it in points if it.is_write and it.step in ("Render", "Hook")]
        breakages = OF_WRITES if os.environ.get("KUBESTEP_FAULTS") == "all" else [KILL_AFTER]
        cases = list(itertools.product(points, breakages))
        with ThreadPoolExecutor(4) as pool:
            hits = list(pool.map(lambda case: upgrade(sandbox, *case).hits, cases))

    assert len(points) >= 14
    assert [case for case, count in zip(cases, hits, strict=True) if not count] == []


@pytest.mark.parametrize("look", [1, 2], ids=["before the hook is made", "while it runs"])
def test_step_that_runs_twice_at_once_runs_the_hook_once(sandbox, app, look):
    files = chart(hook(job("migrate"), "pre-install", delete="hook-succeeded"))
    looks = itertools.count(1)

    def overtake(call):
        is_a_look = (call.function, call.method) == ("Hook", "GET") and "/jobs/" in call.path
        if is_a_look and next(looks) == look:
            event = injection._caller.event
            name = sandbox.lambdas.function("Hook").name
            reply = sandbox.client("lambda").invoke(FunctionName=name, Payload=event)
            overtaking.append(json.load(reply["Payload"])["next"])

    overtaking = []
    with tracing_callers(), deeds(sandbox) as done, sandbox.intercept(overtake):
        app.deploy(files)

    assert (overtaking, done) == (["Diff"], ["+jobs/migrate", "-jobs/migrate"])


def test_render_that_runs_twice_at_once_deploys_the_one_that_was_stored_first(sandbox, app):
    writes, stored = itertools.count(), []

    def overtake(call):
        if call.is_write and call.path.endswith("/render.json.gz") and not next(writes):
            name = sandbox.lambdas.function("Render").name
            sandbox.client("lambda").invoke(FunctionName=name, Payload=injection._caller.event)
            stored.append(app.store.read(call.path[call.path.index("runs/") :], Render))

    with tracing_callers(), sandbox.intercept(overtake):
        app.deploy(chart(config_map("settings", random="{{ randAlphaNum 16 }}")))

    assert app.get("ConfigMap", "settings")["data"]["random"] in stored[0].manifest
