"""The guides' examples and commands do what the guides say."""

import json
import re
import shlex
import shutil
import subprocess

import pytest

from kubestep.inputs.properties.types import MANIFEST_TYPE
from kubestep_tools.app import app_root
from tests.cdk import npm_package
from tests.cdk.loading import CDK_SETTINGS
from tests.cdk.synthesized import Synthesized, create_in_sandbox
from tests.deployed import toolchain
from tests.deployed.lint import lint, read_template
from tests.lifecycle.manual import commands_of
from tests.objects import config_map, manifest
from tests.support.answers import continue_rollback
from tests.support.policies import denying

EXAMPLES = app_root() / "examples"
ROLE = "arn:aws:iam::123456789012:role/"


def properties_of(example, logical_id, **known):
    """Returns a release's properties. `known` has each `Ref` and export by name."""

    def resolve(value):
        match value:
            case {"Ref": name} | {"Fn::ImportValue": name}:
                return known[name]
            case dict():
                return {key: resolve(item) for key, item in value.items()}
        return value

    declared = read_template(EXAMPLES / example)["Resources"][logical_id]
    assert declared["Type"] == MANIFEST_TYPE
    filled_in = ("ServiceToken", "ClusterName")
    return {key: resolve(it) for key, it in declared["Properties"].items() if key not in filled_in}


@pytest.mark.xdist_group("cdk")
@pytest.mark.parametrize(
    "example", ["service-accounts/template.yaml", "teams/platform.yaml", "teams/shop.yaml"]
)
def test_template_passes_the_linter(example):
    assert lint(EXAMPLES / example) == []


def test_new_role_reaches_the_service_account_and_rolls_its_pods(stack, kube):
    def with_role(name):
        return properties_of("service-accounts/template.yaml", "Jobs", ReporterRoleArn=ROLE + name)

    jobs = stack.resource("Jobs")
    assert jobs.create(**with_role("old")).ok

    answer = jobs.update(**with_role("new"))

    assert answer.ok, answer.reason
    annotations = kube.get("ServiceAccount", "reporter", "jobs")["metadata"]["annotations"]
    assert annotations["eks.amazonaws.com/role-arn"] == ROLE + "new"
    assert len(kube.list("ReplicaSet", "jobs")) == 2


def test_team_deploys_in_its_namespace_and_nowhere_else(
    sandbox, kube, stack, other_stack, namespace, unique
):
    entry = read_template(EXAMPLES / "teams/platform.yaml")["Resources"]["ShopAccess"]
    sandbox.eks.grant_access(ROLE + unique, entry["Properties"]["KubernetesGroups"])
    platform = properties_of("teams/platform.yaml", "ShopNamespace")
    assert stack.resource("ShopNamespace").create(**platform).ok
    shop = properties_of("teams/shop.yaml", "Settings", **{"shop-RoleArn": ROLE + unique})

    inside = other_stack.resource("Settings").create(**shop)
    elsewhere = shop | {"Namespace": namespace, "TimeoutSeconds": 4}
    outside = other_stack.resource("Stray").create(**elsewhere)

    assert inside.ok, inside.reason
    assert kube.get("ConfigMap", "settings", "team-shop")
    assert "(403)" in outside.reason and "Nothing was changed." in outside.reason
    assert kube.get("ConfigMap", "settings", namespace) is None


def test_each_hot_fix_holds_until_the_template_has_it(sandbox, stack, cluster, kubestep, unique):
    def declared(image):
        properties = properties_of("cloudformation/template.yaml", "Web", Image=image)
        own = json.loads(json.dumps(properties).replace("storefront", unique))
        return own | {"ClusterName": cluster}

    def image_after(*commands):
        for program, *arguments in map(shlex.split, commands):
            if program == "kubectl":
                subprocess.run([program, *arguments], env=sandbox.env, check=True)
            else:
                confirmed = ["--yes"] if arguments[0] in ("rollback", "apply") else []
                result = kubestep(*arguments, *confirmed)
                assert result.status == 0, result.out + result.err
        pod = sandbox.kube.get("Deployment", "web", unique)["spec"]["template"]
        return pod["spec"]["containers"][0]["image"]

    web = stack.resource("Web")
    page = (app_root() / "docs/hotfix.md").read_text()
    page = page.replace("shop/Web", web.release).replace("storefront", unique)
    blocks = re.findall(r"```console\n(.*?)```", page, re.DOTALL)
    back, one_value, by_hand, afterwards = (re.findall(r"(?m)^\$ (.*)", it) for it in blocks)
    assert web.create(**declared("nginx:1.28")).ok
    assert web.update(**declared("nginx:1.29")).ok

    assert image_after(*back) == "nginx:1.28"
    assert image_after(*one_value) == "nginx:1.30"
    assert image_after(*by_hand, f"kubestep reconcile {web.release} --yes") == "nginx:hotfix"
    assert web.update(**declared("nginx:hotfix")).ok
    assert image_after(*afterwards) == "nginx:hotfix"


@pytest.mark.xdist_group("cdk")
def test_pipeline_gives_each_account_a_provider_and_a_release(sandbox, kube, tmp_path):
    npm_package.install_into(tmp_path)
    shutil.copy(EXAMPLES / "pipeline/app.mts", tmp_path)
    context = {"aws:cdk:bundling-stacks": [], "aws:cdk:disable-asset-staging": True}
    settings = CDK_SETTINGS | {"CDK_OUTDIR": "out", "CDK_CONTEXT_JSON": json.dumps(context)}
    command = [toolchain.node_bin() / "node", "app.mts"]
    toolchain.run(command, cwd=tmp_path, env=toolchain.with_node() | settings)

    for stage, account in {"Staging": "222222222222", "Prod": "333333333333"}.items():
        (assets,) = (tmp_path / "out" / f"assembly-{stage}").glob("*.assets.json")
        template = Synthesized(assets.parent, assets.name.removesuffix(".assets.json"))
        assert account in json.dumps(template.properties("AWS::CloudFormation::Stack"))
        assert template.properties()["ClusterName"] == stage.lower()

    template.assets = {}  # The sandbox has a provider already.
    (release,) = create_in_sandbox(template, sandbox)
    assert kube.get("ConfigMap", "shop-stage", "default")["data"] == {"stage": "Prod"}
    assert release.delete().ok


def test_runbook_ends_a_failed_rollback(kube, stack, cluster, kubestep, namespace):
    def declared(value):
        settings = config_map("settings", value=value)
        settings["metadata"]["labels"] = {"guarded": "true"}
        return {"ClusterName": cluster, "Namespace": namespace, "Manifest": manifest(settings)}

    web = stack.resource("Web")
    look, _, check = commands_of("recovery.md", **{"shop/Web": web.release})
    assert web.create(**declared("1")).ok
    assert web.update(**declared("2")).ok
    with denying(kube, namespace, "guarded", ["UPDATE"]):
        failure = web.roll_back()

    shown = " ".join(kubestep(*look).words)

    assert not failure.ok
    assert f"ConfigMap/{namespace}/settings" in shown and "it is protected" in shown
    assert kubestep(*look, "--check").status == 1
    kube.wait_for(lambda: continue_rollback(web, failure).ok)  # The server drops a policy late.
    assert kubestep(*look, "--check").status == 0
    assert "State: deployed" in kubestep(*check).words
    assert kube.get("ConfigMap", "settings", namespace)["data"] == {"value": "1"}
