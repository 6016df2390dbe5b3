"""Each function's AWS calls against its role, in both directions."""

import json

import pytest

from kubestep_tools.app import app_root
from kubestep_tools.sandbox.faults import Fault
from kubestep_tools.sandbox.sandbox import Sandbox
from tests.cdk.synthesized import ADDONS, config_map
from tests.deployed.lint import read_template
from tests.deployed.policies import DEPLOYER, granted, rights_of_role, used

pytestmark = pytest.mark.xdist_group("policies")

ADDON_ROLE = "arn:aws:iam::123456789012:role/addon"
PARAMETERS = {
    "ManifestBucketArns": "arn:aws:s3:::team-files",
    "AddonRoleArns": ADDON_ROLE,
    "RevisionsKept": 2,
}
# Rights that are used without any call that the sandbox could show.
UNSEEN = {
    "logs:CreateLogStream": "Lambda writes the logs",
    "logs:PutLogEvents": "Lambda writes the logs",
    "xray:PutTelemetryRecords": "Lambda sends the traces",
    "xray:PutTraceSegments": "Lambda sends the traces",
    "s3:ListBucket": "S3 checks it to answer 404, and not 403, for a missing key",
    "kms:Decrypt": "S3, Secrets Manager and SSM call KMS for the reader",
    "iam:GetRole": "EKS checks it when an add-on gets a role",
    "iam:PassRole": "EKS checks it when an add-on gets a role",
    "eks:CreatePodIdentityAssociation": "EKS checks it within CreateAddon and UpdateAddon",
    "eks:UpdatePodIdentityAssociation": "EKS checks it within UpdateAddon",
    "eks:DeletePodIdentityAssociation": "EKS checks it within UpdateAddon and DeleteAddon",
}


@pytest.fixture(scope="module")
def own_sandbox():
    with Sandbox(parameters=PARAMETERS, wait_scale=0.05) as running:
        yield running


@pytest.fixture(scope="module")
def resources():
    return read_template(app_root() / "infra" / "template.yaml")["Resources"]


@pytest.fixture(scope="module")
def grants(own_sandbox, resources):
    return granted(own_sandbox.template, resources)


@pytest.fixture(scope="module")
def uses(own_sandbox):
    with own_sandbox.intercept() as calls:
        for story in (read_every_source, change_and_fail, abort, manage_addons):
            story(own_sandbox, own_sandbox.stack())
    return used(calls)


def read_every_source(sandbox, stack):
    s3, uris = sandbox.client("s3"), []
    s3.create_bucket(Bucket="team-files")
    s3.put_bucket_versioning(Bucket="team-files", VersioningConfiguration={"Status": "Enabled"})
    for bucket in (sandbox.bucket, "team-files"):
        body = json.dumps(config_map(bucket))
        version = s3.put_object(Bucket=bucket, Key="manifests/a.json", Body=body)["VersionId"]
        uris += [f"s3://{bucket}/manifests/a.json{it}" for it in ("", f"?versionId={version}")]
    sandbox.client("secretsmanager").create_secret(Name="kubestep/a", SecretString="first-value")
    sandbox.client("ssm").put_parameter(Name="/kubestep/b", Value="second", Type="SecureString")
    secrets = config_map(
        a="{{resolve:secretsmanager:kubestep/a}}", b="{{resolve:ssm-secure:/kubestep/b}}"
    )

    answer = stack.resource("App").create(Manifest=json.dumps(secrets), ManifestS3Uri=uris)

    assert answer.ok, answer.reason
    answer.pending.resend()
    answer.pending.wait()


def change_and_fail(sandbox, stack):
    def manifest(value, *others):
        return json.dumps([config_map("fixed", value=value) | {"immutable": True}, *others])

    resource = stack.resource("App")
    assert resource.create(Manifest=manifest("1", config_map("pruned"))).ok
    for value in "23":
        assert resource.update(Manifest=manifest(value), Replace=True).ok
    never = config_map("never")
    never["metadata"]["annotations"] = {"kubestep.io/wait": "condition=Never"}
    assert not resource.update(Manifest=manifest("4", never), Replace=True, TimeoutSeconds=5).ok
    action = {"action": "rollback", "cluster": sandbox.cluster_name, "release": resource.release}
    assert sandbox.execute(action)["status"] == "SUCCEEDED"
    assert resource.delete().ok


def abort(sandbox, stack):
    def stop_at_first_write(call):
        if call.service == "kubernetes" and call.is_write:
            sandbox.machine.stop(pending.execution_arn)
            return Fault.kill_after()
        return None

    with sandbox.intercept(stop_at_first_write):
        pending = stack.resource("App").send("Create", {"Manifest": json.dumps(config_map("cut"))})
        assert not pending.wait().ok


def manage_addons(sandbox, stack):
    resource = stack.resource("Addons", ADDONS)
    identity = [{"ServiceAccount": "aws-node", "RoleArn": ADDON_ROLE}]
    addons = {"vpc-cni": {"PodIdentityAssociations": identity}}
    answer = resource.create(Addons=addons, Tags={"old": "tag"})
    assert answer.ok, answer.reason
    addons["coredns"] = {"ConfigurationValues": '{"replicaCount": 3}'}
    answer = resource.update(Addons=addons, Tags={"new": "tag"})
    assert answer.ok, answer.reason
    assert resource.delete().ok


def test_every_call_is_allowed(grants, uses):
    assert sorted(use for use in uses if not any(it.covers(use) for it in grants)) == []


def test_every_right_is_used(grants, uses):
    def is_used(right):
        # Which of its resources EKS checks a call against cannot be seen from here.
        wanted = right._replace(resource="*") if right.holder == DEPLOYER else right
        return any(wanted.covers(use) for use in uses)

    assert sorted(it for it in grants if it.action not in UNSEEN and not is_used(it)) == []


def test_state_machine_may_invoke_its_tasks_and_no_other_function(own_sandbox, resources):
    template = own_sandbox.template
    definition = template.definition("StateMachine")

    rights = rights_of_role(template, resources, "StateMachineRole", "StateMachine")

    invokable = {it.resource for it in rights if it.action.startswith("lambda:")}
    assert invokable == {it.arn for it in template.functions() if f'"{it.arn}"' in definition}
    assert len(invokable) == 9


def test_alarm_watches_a_metric_of_the_kind_that_runs_emit(own_sandbox, uses):
    def alarm(name):
        return own_sandbox.template.property("RestoreFailedAlarm", name)

    lines = [json.loads(it) for it in own_sandbox.logs().splitlines() if "CloudWatchMetrics" in it]

    assert lines
    for line in lines:
        (metrics,) = line["_aws"]["CloudWatchMetrics"]
        (names,) = metrics["Dimensions"]
        assert metrics["Namespace"] == alarm("Namespace")
        assert [{"Name": name, "Value": line[name]} for name in names] == alarm("Dimensions")
