"""What the CDK synthesizes, deployed by a CloudFormation engine with IAM enforced."""

import json

import pytest

from tests.cdk.synthesized import config_map, synth
from tests.deployed.emulators import ACCOUNT, CLUSTER
from tests.deployed.stacks import Stack

pytestmark = pytest.mark.xdist_group("deployed")

# All but ClusterName: ministack has no AWS::EKS::AccessEntry.
OPTIONS = {
    "SubnetIds": "subnet-0a,subnet-0b",
    "SecurityGroupIds": "sg-0a",
    "KmsKeyArn": f"arn:aws:kms:us-east-1:{ACCOUNT}:key/own",
    "ManifestBucketArns": "arn:aws:s3:::one,arn:aws:s3:::two",
    "AssumableRoleArns": f"arn:aws:iam::{ACCOUNT}:role/team",
    "AddonRoleArns": f"arn:aws:iam::{ACCOUNT}:role/ebs",
    "AlarmTopicArn": f"arn:aws:sns:us-east-1:{ACCOUNT}:pager",
}


@pytest.fixture
def stack(cdk, tmp_path):
    synthesizer = cdk.DefaultStackSynthesizer(generate_bootstrap_version_rule=False)
    return cdk.Stack(cdk.App(outdir=str(tmp_path)), "App", synthesizer=synthesizer)


def test_imported_provider_may_read_a_stacks_assets(account, provider, cdk, kubestep, stack):
    kubestep.Provider.from_exports(stack, "Kubestep")
    big = config_map("big", stack=cdk.Aws.STACK_NAME, filler="x" * 50_000)
    kubestep.Manifest(stack, "Big", cluster=CLUSTER, manifest=[big])
    template, deployed = synth(stack), Stack(account, "with-assets")
    template.publish(account.clients["s3"], ACCOUNT)

    assert deployed.create(json.dumps(template.template)) == "CREATE_COMPLETE", deployed.failures()

    assert account.cluster.kube.get("ConfigMap", "big", "default")["data"]["stack"] == "with-assets"
    assert deployed.delete() == "DELETE_COMPLETE", deployed.failures()
    assert account.cluster.kube.get("ConfigMap", "big", "default") is None


def test_providers_nested_stack_deploys_with_every_option_and_keeps_its_bucket(
    account, kubestep, stack
):
    kubestep.Provider(stack, "Kubestep", export_prefix="from-cdk")
    template, deployed = synth(stack), Stack(account, "platform")
    known = template.publish(account.clients["s3"], ACCOUNT) | {"AWS::URLSuffix": "amazonaws.com"}
    nested = template.resolve(template.properties("AWS::CloudFormation::Stack"), known)
    body = template.assets[nested["TemplateURL"].rpartition("/")[2]].read_text()

    # By itself, because ministack applies no transform within a nested stack.
    status = deployed.create(body, **nested["Parameters"], **OPTIONS)

    assert status == "CREATE_COMPLETE", deployed.failures()
    outputs = deployed.outputs()
    trigger = account.clients["lambda"].get_function_configuration(
        FunctionName=outputs["ServiceToken"]
    )
    assert trigger["Handler"] == "kubestep.steps.trigger.handler"
    assert trigger["CodeSize"] > 1_000_000
    assert deployed.delete() == "DELETE_COMPLETE", deployed.failures()
    buckets = account.clients["s3"].list_buckets()["Buckets"]
    assert outputs["Bucket"] in [bucket["Name"] for bucket in buckets]
