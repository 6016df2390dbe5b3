import json
import shutil
import sys

import pytest

from kubestep_tools.app import app_root
from tests.cdk.loading import CDK_SETTINGS
from tests.cdk.synthesized import REDUNDANT_DEPENDS_ON, Synthesized, create_in_sandbox
from tests.deployed import toolchain
from tests.deployed.lint import lint

pytestmark = pytest.mark.xdist_group("cdk")

EXAMPLES = app_root() / "examples"
QUEUE_URL = "https://queue.invalid/orders"


def run_app(command, folder, out, **settings):
    """Runs an app as the CDK command does."""
    context = json.loads((folder / "cdk.json").read_text()).get("context", {})
    settings |= {"CDK_OUTDIR": str(out), "CDK_CONTEXT_JSON": json.dumps(context)}
    toolchain.run(command, cwd=folder, env=toolchain.with_node() | CDK_SETTINGS | settings)


def test_python_app_puts_its_namespace_before_the_chart_and_runs(sandbox, kube, tmp_path):
    layer = str(toolchain.kubectl_layer())
    run_app([sys.executable, "app.py"], EXAMPLES / "cdk-python", tmp_path, PYTHONPATH=layer)
    template = Synthesized(tmp_path, "Orders")

    assert lint(template.path, ignore=[REDUNDANT_DEPENDS_ON]) == []
    namespace, worker = template.releases()
    chart = template.only_id("Custom::AWSCDK-EKS-HelmChart")
    assert namespace in template.depends_on(chart)
    assert chart in template.depends_on(worker)

    create_in_sandbox(template, sandbox, {template.only_id("AWS::SQS::Queue"): QUEUE_URL})

    (container,) = kube.get("Deployment", "worker", "orders")["spec"]["template"]["spec"][
        "containers"
    ]
    assert container["env"] == [{"name": "QUEUE_URL", "value": QUEUE_URL}]


def test_typescript_recipe_compiles_and_runs(sandbox, kube, tmp_path):
    app = shutil.copytree(
        EXAMPLES / "cdk-typescript", tmp_path / "app", ignore=shutil.ignore_patterns("node_modules")
    )
    (app / "node_modules").symlink_to(toolchain.node_modules())
    toolchain.run([app / "node_modules/.bin/tsc"], cwd=app, env=toolchain.with_node())
    run_app([toolchain.node_bin() / "node", "dist/app.js"], app, tmp_path / "out")
    template = Synthesized(tmp_path / "out", "Billing")

    assert lint(template.path) == []
    assert template.properties()["ServiceToken"] == {"Fn::ImportValue": "kubestep-ServiceToken"}

    queue = template.only_id("AWS::SQS::Queue")
    (release,) = create_in_sandbox(template, sandbox, {queue: QUEUE_URL})

    assert kube.get("ConfigMap", "billing", "default")["data"] == {"queueUrl": QUEUE_URL}
    assert release.delete().ok


def test_plain_template_passes_the_linter():
    assert lint(EXAMPLES / "cloudformation" / "template.yaml") == []
