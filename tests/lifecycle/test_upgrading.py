"""`check-upgrade` says what a newer Kubernetes would do, and the update after it does that."""

import json
import subprocess

import pytest

from kubestep.features.upgrades.apis import judged
from kubestep.features.upgrades.findings import verdict_of
from kubestep.inputs.properties.types import ADDONS_TYPE
from kubestep.model.objects.identity import Identity
from kubestep_tools.cli.output.markdown import LIMIT
from kubestep_tools.cli.upgrades.report import Finding, Report
from kubestep_tools.sandbox.cluster import components
from kubestep_tools.sandbox.sandbox import Sandbox
from tests.charts.building import chart, hook
from tests.charts.driving import ChartApp, deeds
from tests.lifecycle.manual import commands_of
from tests.objects import config_map, make, manifest, secret
from tests.rules.facts import table

MINOR = "{{ .Capabilities.KubeVersion.Minor }}"
RANDOM = "{{ randAlphaNum 16 }}"
GOING = '299 - "x/v1beta1 X is deprecated in v1.33+, unavailable in v1.36+; use x/v1 X"'


@table(
    "api, warnings, then, expected",
    stable=("apps/v1", [], "1.50", None),
    only_deprecated=("v1", ['299 - "v1 Endpoints is deprecated in v1.33+; use y"'], "1.35", None),
    goes_later=("x/v1beta1", [GOING], "1.35", None),
    goes_then=("x/v1beta1", ['299 - "other"', GOING], "1.36", "breaks"),
    gone_long_since=("x/v1beta1", [GOING], "1.100", "breaks"),
    beta_within_notice=("x/v1beta1", [], "1.37", None),
    beta_past_notice=("x/v1beta1", [], "1.38", "unknown"),
    alpha=("x/v1alpha1", [], "1.35", "unknown"),
)
def test_servers_warning_decides_about_an_api(api, warnings, then, expected):
    finding = judged(Identity("x", "X", "", "one"), api, warnings, "1.34", then)
    assert (finding and verdict_of(finding)) == expected


def test_comment_fits_and_keeps_what_breaks():
    changes = [Finding("changes", f"ConfigMap/{n}", "``` @all") for n in range(9000)]
    comment = Report("c", "1.35", {"a/A": changes, "z/Z": [Finding("breaks", "", "no")]}).comment()
    assert len(comment.encode()) < LIMIT
    assert "# z/Z: no" in comment
    assert "````diff" in comment
    assert "shortened" in comment


@pytest.fixture
def shop(sandbox, stack, namespace, cluster):
    app = ChartApp(sandbox, stack, namespace, "Shop")
    app.cluster, app.folder = cluster, f"releases/{cluster}/{app.release}/"
    return app


def found_in(result):
    releases = json.loads(result.out)["releases"]
    return {it["object"]: (it["verdict"], it["reason"]) for r in releases for it in r["findings"]}


def test_pages_commands_show_changes_of_charts_and_addons_and_write_nothing(
    sandbox, stack, shop, cluster, namespace, kubestep
):
    migration = hook(config_map("migrate"), "pre-upgrade")
    shop.deploy(chart(config_map("settings", minor=MINOR), secret("login", key=RANDOM), migration))
    assert stack.resource("Addons", ADDONS_TYPE).create(ClusterName=cluster).ok
    head = shop.head

    with sandbox.cluster_requests() as requests:
        drift, text, comment, status = (
            kubestep(*it) for it in commands_of("upgrading.md", prod=cluster)
        )
        found = found_in(kubestep("check-upgrade", "v1.35", "--json"))

    assert [it.status for it in (drift, text, comment, status)] == [0, 1, 1, 0], text.out + text.err
    assert (requests.writes, shop.head) == ([], head)
    assert f"Kubernetes 1.35 on {cluster}: 2 would change." in text.out
    assert comment.out.startswith(f"### Kubernetes 1.35 on `{cluster}`: 2 would change")
    reasons = {name.rpartition("/")[2]: reason for name, (_, reason) in found.items()}
    assert reasons.keys() == {"settings", "login", "migrate", "kube-proxy"}
    assert reasons["settings"] == "The chart would change data.minor."
    assert "Each render generates new values" in reasons["login"]
    assert "pre-upgrade hook" in reasons["migrate"]
    assert "to v1.35." in reasons["kube-proxy"]


def test_chart_that_looks_its_password_up_would_not_change(shop, kubestep):
    kept = (
        "{{ dig `data` `key` (randAlphaNum 16) (lookup `v1` `ConfigMap` .Release.Namespace `a`) }}"
    )
    shop.deploy(chart(config_map("a", key=kept), kubeVersion=">=1.30.0-0"))

    result = kubestep("check-upgrade", "1.35", "--json")

    assert (result.status, json.loads(result.out)["verdict"]) == (0, "unchanged"), result.out


def test_findings_quote_no_secret(sandbox, shop, namespace, kubestep):
    name = f"kubestep/{namespace}"
    sandbox.client("secretsmanager").create_secret(Name=name, SecretString="open-sesame-4711")
    guard = "{{ if hasPrefix `36` .Capabilities.KubeVersion.Minor }}{{ fail (upper .Values.a) }}"
    files = chart(config_map("a", **{"{{ upper .Values.a }}": MINOR}), guard + "{{ end }}")
    shop.deploy(files, Values={"a": f"{{{{resolve:secretsmanager:{name}}}}}"})

    changes, breaks = (kubestep("check-upgrade", it) for it in ("1.35", "1.36"))

    assert (changes.status, "1 would break" in breaks.out) == (1, True), changes.out + breaks.out
    assert "sesame" not in (changes.out + changes.err + breaks.out + breaks.err).lower()


def test_kube_version_and_exact_addon_version_break(sandbox, stack, shop, cluster, kubestep):
    shop.deploy(chart(config_map("a"), kubeVersion="<1.35.0-0"))
    offered = sandbox.eks.catalog.versions
    exact = next(it.name for it in offered if it.fits("1.34") and not it.fits("1.40"))
    addons = {"kube-proxy": {"Version": exact}}
    assert stack.resource("Addons", ADDONS_TYPE).create(ClusterName=cluster, Addons=addons).ok

    result, far = (kubestep("check-upgrade", it, "--json") for it in ("1.40", "1.99"))

    (addon, of_addon), (_, of_chart) = sorted(found_in(result).items())
    assert (result.status, of_addon[0], of_chart[0]) == (2, "breaks", "breaks")
    assert f"{exact} does not fit Kubernetes 1.40" in of_addon[1]
    assert "kubeVersion: <1.35.0-0" in of_chart[1]
    assert "v1.40.0-eks-" in of_chart[1]
    assert found_in(far)[addon][0] == "unknown"


def test_what_cannot_be_judged_is_unknown_and_bad_input_is_refused(
    sandbox, kube, shop, cluster, namespace, kubestep
):
    kube.create(config_map("needed", namespace))
    needs = "{{ required `gone` (lookup `v1` `ConfigMap` .Release.Namespace `needed`).kind }}"
    shop.deploy(chart(config_map("a", key=needs)))
    kube.delete("ConfigMap", "needed", namespace)

    result, older = kubestep("check-upgrade", "1.35", "--json"), kubestep("check-upgrade", "1.9")
    sandbox.eks.cluster(cluster).status = "DELETING"
    unreached = kubestep("check-upgrade", "1.35", "--json")

    for each in (result, unreached):
        assert (each.status, json.loads(each.out)["verdict"]) == (2, "unknown")
    assert (older.status, older.out) == (2, "")
    assert "has Kubernetes 1.34. EKS cannot go back" in older.err
    for bad in ("1.35.2", "35", "latest", "", "1.035"):
        assert "is not a version as EKS names them" in kubestep("check-upgrade", bad).err


def test_api_that_goes_away_breaks_under_the_role_for_plans(monkeypatch):
    beta, plain = "networking.k8s.io/v1beta1", components.api_server
    flags = [f"--runtime-config={beta}=true"]
    monkeypatch.setattr(components, "api_server", lambda *given: plain(*given) + flags)
    ranges = make(beta, "ServiceCIDR", "more") | {"spec": {"cidrs": ["10.200.0.0/24"]}}
    with Sandbox() as own:
        answer = own.stack().resource("Ranges").create(Manifest=manifest(ranges), Wait=False)
        assert answer.ok, answer.reason
        policy = own.iam.policies[own.template.arn("PlanPolicy")]
        env = own.env_as(own.iam.add_role("planner", policy))
        stays, goes = (
            subprocess.run(
                ["kubestep", "check-upgrade", it], env=env, capture_output=True, text=True
            )
            for it in ("1.36", "1.37")
        )

    assert (stays.returncode, goes.returncode) == (0, 2), stays.stdout + stays.stderr
    assert f"{beta} ServiceCIDR is deprecated in v1.34+, unavailable in v1.37+" in goes.stdout


def test_chart_is_rendered_again_only_when_a_version_has_changed(sandbox, shop, cluster):
    files = chart(config_map("settings", key=RANDOM), hook(config_map("migrate"), "pre-upgrade"))
    shop.deploy(files, KubernetesVersion="1.34")
    first = shop.data()
    shop.deploy(files, KubernetesVersion="1.34", TimeoutSeconds=500)
    assert shop.data() == first

    sandbox.eks.cluster(cluster).version = "1.35"
    with deeds(sandbox) as done:
        shop.deploy(files, KubernetesVersion="1.34", TimeoutSeconds=600)
    assert (shop.data() != first, done) == (True, ["+configmaps/migrate"])

    assert shop.resource.roll_back().ok
    assert shop.data() == first

    shop.deploy(files, KubernetesVersion="1.34", TimeoutSeconds=700)
    second = shop.data()
    shop.deploy(files, KubernetesVersion="1.35", TimeoutSeconds=700)
    assert len({it["key"] for it in (first, second, shop.data())}) == 3
