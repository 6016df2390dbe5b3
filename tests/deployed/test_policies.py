"""Each function's AWS calls against its role, in both directions."""

from typing import NamedTuple

import pytest

from kubestep_tools.app import app_root
from kubestep_tools.sandbox.aws.iam.policies import Access, applies, listed
from kubestep_tools.sandbox.aws.iam.service import Iam
from kubestep_tools.sandbox.aws.template import Template

pytestmark = pytest.mark.xdist_group("stories")

TEMPLATE = Template(app_root() / "infra" / "template.yaml")
DEPLOYER = "Deployer"
# Users grant their secrets and clusters to these steps' roles, so the drift round has to use them.
LOOKING_ON = {"ListReleases": "Begin", "Survey": "Diff"}
# Rights that are used without any call that the sandbox could show.
UNSEEN = {
    "logs:CreateLogStream": "Lambda writes the logs",
    "logs:PutLogEvents": "Lambda writes the logs",
    "xray:PutTelemetryRecords": "Lambda sends the traces",
    "xray:PutTraceSegments": "Lambda sends the traces",
    "s3:ListBucket": "S3 checks it to answer 404, and not 403, for a missing key",
    "eks:UpdatePodIdentityAssociation": "EKS checks it within UpdateAddon",
    "eks:DeletePodIdentityAssociation": "EKS checks it within UpdateAddon and DeleteAddon",
}


class Right(NamedTuple):
    holder: str  # a step's name, or DEPLOYER
    action: str
    resource: str


def rights_of(template, role, holder=""):
    return {
        Right(holder, action, resource)
        for statement in Iam(template, print).statements(role)
        if statement["Effect"] == "Allow"
        for action in listed(statement["Action"])
        for resource in listed(statement["Resource"])
    }


def granted(template):
    roles = {it.step: it.role for it in template.functions()}
    roles[DEPLOYER] = template.arn("DeployerRole")
    return {right for holder, role in roles.items() for right in rights_of(template, role, holder)}


@pytest.fixture(scope="module")
def decisions(played):
    return {decision for story in played.values() for decision in story.decisions}


def test_every_call_is_allowed(decisions):
    assert decisions
    assert [it for it in decisions if it.refusal] == []


def test_every_right_is_used(own_sandbox, decisions):
    def is_used(right):
        if right.holder == DEPLOYER:
            # Which of its resources EKS checks a call against cannot be seen from here.
            own = [it for it in decisions if it.role == own_sandbox.deployer_role_arn]
            return right.action in {it.access.action for it in own}
        statement = {"Action": right.action, "Resource": right.resource}
        own = [it for it in decisions if it.step == right.holder]
        return any(applies(statement, it.role, it.access) for it in own)

    grants = {it for it in granted(own_sandbox.template) if it.holder not in LOOKING_ON}
    unused = [it for it in grants if it.action not in UNSEEN and not is_used(it)]
    # These have the role of all steps that reach the cluster, which users' roles trust by its ARN.
    assert sorted((it.holder, it.action, it.resource[-9:]) for it in unused) == [
        (step, "s3:PutObject", "head.json") for step in ("Adopt", "Render")
    ]


def test_steps_that_have_anothers_role_only_read_with_it(own_sandbox, decisions):
    roles = {it.step: it.role for it in own_sandbox.template.functions()}

    actions = {it.access.action for it in decisions if it.step in LOOKING_ON}

    assert all(roles[step] == roles[other] for step, other in LOOKING_ON.items())
    reads = {"s3:GetObject", "s3:ListBucket", "eks:DescribeCluster", "sts:AssumeRole"}
    assert reads <= actions <= {*reads, "kms:Decrypt"}


def test_only_begins_role_may_pull_from_ecr_and_only_from_the_repositories_named():
    repository = "arn:aws:ecr:eu-west-1:123456789012:repository/charts/*"

    def rights(**parameters):
        grants = granted(TEMPLATE.with_parameters(parameters))
        return {it for it in grants if it.action.startswith("ecr") and it.holder not in LOOKING_ON}

    pulls = ("BatchGetImage", "GetDownloadUrlForLayer", "ListImages")
    pulls += ("BatchImportUpstreamImage", "CreateRepository")  # through a cache
    assert rights() == set()
    assert rights(ChartRepositoryArns=repository) == {
        Right("Begin", "ecr:GetAuthorizationToken", "*"),
        *(Right("Begin", f"ecr:{action}", repository) for action in pulls),
    }


@pytest.mark.parametrize("machine", TEMPLATE.machines(), ids=lambda it: it.arn.rpartition("-")[2])
def test_state_machine_may_start_what_its_tasks_name_and_nothing_else(machine):
    rights = rights_of(TEMPLATE, machine.role)

    starts = ("lambda:InvokeFunction", "states:StartExecution")
    everything = [it.arn for it in (*TEMPLATE.functions(), *TEMPLATE.machines())]
    named = {it for it in everything if f'"{it}"' in machine.definition}
    assert named
    assert {it.resource for it in rights if it.action in starts} == named


def test_no_function_can_delete_a_head_or_an_old_version_and_only_finish_writes_revisions():
    iam = Iam(TEMPLATE, print)

    def holders(action, key):
        access = Access(action, f"{TEMPLATE.arn('Bucket')}/{key}")
        return {it.step for it in TEMPLATE.functions() if not iam.refusal(it.role, access)}

    head, revision = "releases/prod/shop/Web/head.json", "releases/prod/shop/Web/revisions/1-a"

    assert holders("s3:DeleteObject", head) == set()
    assert holders("s3:DeleteObjectVersion", revision) == set()
    assert holders("s3:PutObject", revision) == {"Finish"}
    assert holders("s3:PutObject", "manifests/app.yaml") == set()
