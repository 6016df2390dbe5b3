"""What can be told from the template and the definition without deploying them."""

import re

import pytest

from kubestep_tools.app import app_root
from kubestep_tools.sandbox.aws.template import Template
from tests.deployed import toolchain
from tests.deployed.lint import lint, read_template

TEMPLATE = app_root() / "infra" / "template.yaml"
KEY = "arn:aws:kms:us-east-1:123456789012:key/own"
NETWORK = {"SubnetIds": "subnet-a,subnet-b", "SecurityGroupIds": "sg-a"}


def test_sam_validates_the_template_with_no_arguments():
    assert "is a valid SAM Template" in toolchain.sam("validate", "--lint", cwd=app_root())


def test_template_fits_every_partition():
    assert lint(TEMPLATE, regions=["eu-west-1", "cn-north-1", "us-gov-west-1"]) == []
    assert "arn:aws" not in TEMPLATE.read_text()


@pytest.mark.parametrize("machine", Template(TEMPLATE).ids("AWS::Serverless::StateMachine"))
def test_definition_is_valid_with_the_templates_substitutions(tmp_path, machine):
    definition = Template(TEMPLATE).definition(machine)
    assert not re.findall(r"\$\{\w+\}", definition)
    (tmp_path / "definition.json").write_text(definition)

    validator = toolchain.node_modules() / ".bin" / "asl-validator"
    command = [validator, "--json-path", tmp_path / "definition.json"]

    assert "is valid" in toolchain.run(command, env=toolchain.with_node())


@pytest.mark.parametrize(
    ("parameters", "inside"),
    [
        ({}, set()),
        (
            NETWORK,
            {"Adopt", "Render", "Diff", "DeleteImmutable", "Apply", "Hook", "Verify", "Prune"}
            | {"Survey"},
        ),
    ],
)
def test_only_steps_that_reach_the_cluster_join_the_vpc(parameters, inside):
    template = Template(TEMPLATE, parameters)

    steps = [function.step for function in template.functions()]

    assert {it for it in steps if template.property(f"{it}Function", "VpcConfig")} == inside


def test_only_the_steps_that_run_helm_get_it():
    assert {it.step for it in Template(TEMPLATE).functions() if it.has_helm} == {"Begin", "Render"}


@pytest.mark.parametrize(
    ("key", "encryption"),
    [("", {"SSEAlgorithm": "AES256"}), (KEY, {"SSEAlgorithm": "aws:kms", "KMSMasterKeyID": KEY})],
)
def test_bucket_is_private_encrypted_versioned_and_refuses_plain_http(key, encryption):
    template = Template(TEMPLATE, {"KmsKeyArn": key})

    (rule,) = template.property("Bucket", "BucketEncryption")["ServerSideEncryptionConfiguration"]
    blocks = template.property("Bucket", "PublicAccessBlockConfiguration")
    (denial,) = template.property("BucketPolicy", "PolicyDocument")["Statement"]

    assert rule["ServerSideEncryptionByDefault"] == encryption
    assert list(blocks.values()) == [True] * 4
    assert template.property("Bucket", "VersioningConfiguration") == {"Status": "Enabled"}
    assert (denial["Effect"], denial["Action"]) == ("Deny", "s3:*")
    assert denial["Condition"] == {"Bool": {"aws:SecureTransport": "false"}}


def test_manual_lists_every_parameter_and_export():
    manual = (app_root() / "docs" / "deploying.md").read_text()
    source = read_template(TEMPLATE)

    listed = set(re.findall(r"^\| `(?:kubestep-)?(\w+)` \|", manual, re.MULTILINE))

    assert listed == {*source["Parameters"], *source["Outputs"]}


def test_bucket_never_expires_what_a_head_or_a_template_refers_to():
    rules = Template(TEMPLATE).property("Bucket", "LifecycleConfiguration")["Rules"]
    rules = [rule for rule in rules if rule["Prefix"] != "manifests/.cli/"]  # Read once, by Begin.
    rules = [
        rule for rule in rules if rule.get("TagFilters") != [{"Key": "kubestep", "Value": "plan"}]
    ]

    assert {rule["Prefix"] for rule in rules} == {"runs/", "releases/"}
    # A head names its revisions and its unfinished run's intent by key, never by version.
    harmless = {"Status", "Prefix", "NoncurrentVersionExpiration", "ExpiredObjectDeleteMarker"}
    assert {key for rule in rules for key in rule} <= harmless


def test_neither_traces_nor_the_state_machines_log_hold_payloads():
    template = Template(TEMPLATE)

    assert template.property("StateMachine", "Logging")["IncludeExecutionData"] is False
    for function in template.functions():
        assert function.environment["POWERTOOLS_TRACER_CAPTURE_RESPONSE"] == "false"
        assert function.environment["POWERTOOLS_TRACER_CAPTURE_ERROR"] == "false"


@pytest.mark.parametrize(
    ("alarm", "metric", "subject"),
    [
        ("DriftRoundFailedAlarm", "AWS/States ExecutionsFailed", "DriftMachine"),
        ("DriftRoundMissedAlarm", "AWS/Events FailedInvocations", "DriftScheduleRule"),
    ],
)
def test_drift_round_that_dies_or_never_starts_sets_off_an_alarm(alarm, metric, subject):
    template = Template(TEMPLATE, {"AlarmTopicArn": "pager"})

    (dimension,) = template.property(alarm, "Dimensions")

    assert [template.property(alarm, it) for it in ("Namespace", "MetricName")] == metric.split()
    assert dimension["Value"] == template.ref(subject)
    assert template.property(alarm, "AlarmActions") == ["pager"]
