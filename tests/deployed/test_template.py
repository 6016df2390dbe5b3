"""What can be told from the template and the definition without deploying them."""

import re

import pytest

from kubestep_tools.app import app_root
from kubestep_tools.sandbox.template import Template
from tests.deployed import toolchain
from tests.deployed.lint import lint

TEMPLATE = app_root() / "infra" / "template.yaml"
NETWORK = {"SubnetIds": "subnet-a,subnet-b", "SecurityGroupIds": "sg-a"}


def test_sam_validates_the_template_with_no_arguments():
    assert "is a valid SAM Template" in toolchain.sam("validate", "--lint", cwd=app_root())


def test_template_fits_every_partition():
    assert lint(TEMPLATE, regions=["eu-west-1", "cn-north-1", "us-gov-west-1"]) == []
    assert "arn:aws" not in TEMPLATE.read_text()


def test_definition_is_valid_with_the_templates_substitutions(tmp_path):
    definition = Template(TEMPLATE).definition("StateMachine")
    assert not re.findall(r"\$\{\w+\}", definition)
    (tmp_path / "definition.json").write_text(definition)

    validator = toolchain.node_modules() / ".bin" / "asl-validator"
    command = [validator, "--json-path", tmp_path / "definition.json"]

    assert "is valid" in toolchain.run(command, env=toolchain.with_node())


@pytest.mark.parametrize(
    ("parameters", "inside"),
    [({}, set()), (NETWORK, {"Diff", "DeleteImmutable", "Apply", "Verify", "Prune"})],
)
def test_only_steps_that_reach_the_cluster_join_the_vpc(parameters, inside):
    template = Template(TEMPLATE, parameters)

    steps = [function.step for function in template.functions()]

    assert {it for it in steps if template.property(f"{it}Function", "VpcConfig")} == inside


def test_bucket_never_expires_a_current_object_or_an_old_manifest():
    rules = Template(TEMPLATE).property("Bucket", "LifecycleConfiguration")["Rules"]

    assert {rule["Prefix"] for rule in rules} == {"runs/", "releases/"}
    assert not [key for rule in rules for key in rule if key.startswith("Expiration")]


def test_neither_traces_nor_the_state_machines_log_hold_payloads():
    template = Template(TEMPLATE)

    assert template.property("StateMachine", "Logging")["IncludeExecutionData"] is False
    for function in template.functions():
        assert function.environment["POWERTOOLS_TRACER_CAPTURE_RESPONSE"] == "false"
        assert function.environment["POWERTOOLS_TRACER_CAPTURE_ERROR"] == "false"
