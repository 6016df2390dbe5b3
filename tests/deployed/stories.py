"""Runs that between them take each function down every path on which it calls AWS."""

import json
from functools import partial

from kubestep.inputs.properties.aws_cdk import KUBERNETES_RESOURCE
from kubestep_tools.sandbox.aws.account import arn
from kubestep_tools.sandbox.cloudformation.first_stacks import CDK_BUCKET
from kubestep_tools.sandbox.faults import Fault
from tests.charts.building import chart, hook, tgz
from tests.gates.alarms import Alarm, on_write
from tests.objects import annotated, config_map, manifest
from tests.support.interleaving import holding

ADDON_ROLE = arn("iam", "role/addon")
TEAM_ROLE = arn("iam", "role/team")
KEY = arn("kms", "key/own")
PARAMETERS = {
    "ExportPrefix": "blue",
    "KmsKeyArn": KEY,
    "ManifestBucketArns": "arn:aws:s3:::team-files",
    "AssumableRoleArns": TEAM_ROLE,
    "AddonRoleArns": ADDON_ROLE,
    "RevisionsKept": 2,
}


def mend_drift_in_a_round(sandbox, resource):
    """It comes first, since a round checks what every story before it has left."""
    name = resource.stack.name
    _ok(resource.create(Manifest=manifest(config_map(name)), OnDrift="mend"))
    assert sandbox.check_drift()["output"]["counts"]["unchecked"] == 0
    sandbox.kube.delete("ConfigMap", name, "default")
    assert sandbox.check_drift()["output"]["counts"]["mended"] == 1


def stop_a_plan(sandbox, resource):
    plan = {"action": "plan", "cluster": sandbox.cluster_name, "release": resource.release}
    with holding(sandbox, lambda call: call.function == "Diff") as has_arrived:
        execution = sandbox.machine.start(plan | {"properties": _version(resource, 1)})
        has_arrived()
        sandbox.machine.stop(execution)
        sandbox.machine.wait(execution)
    sandbox.kube.wait_for(sandbox.lambdas.is_idle)


def read_every_source(sandbox, resource):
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
        "secrets", a="{{resolve:secretsmanager:kubestep/a}}", b="{{resolve:ssm-secure:/kubestep/b}}"
    )

    answer = _ok(
        resource.create(Manifest=manifest(secrets), ManifestS3Uri=uris, RestartOnChange=True)
    )

    answer.pending.resend()
    answer.pending.wait()


def keep_what_moves_to_each_kind_of_file(sandbox, resource):
    s3, uris, objects = sandbox.client("s3"), [], []
    s3.create_bucket(Bucket=CDK_BUCKET)
    places = [(CDK_BUCKET, False)]
    places += [
        (it, is_pinned) for it in (sandbox.bucket, "team-files") for is_pinned in (False, True)
    ]
    for number, (bucket, is_pinned) in enumerate(places):
        objects.append(config_map(f"moved-{number}"))
        key = f"manifests/moved-{number}.json"
        reply = s3.put_object(Bucket=bucket, Key=key, Body=json.dumps(objects[-1]))
        uris.append(
            f"s3://{bucket}/{key}" + (f"?versionId={reply['VersionId']}" if is_pinned else "")
        )
    _ok(resource.create(Manifest=manifest(*objects)))
    receiver = {"ServiceToken": "-", "ClusterName": sandbox.cluster_name, "ManifestS3Uri": uris}
    resource.stack.record.template = {"Resources": {"Receiver": {"Properties": receiver}}}

    _ok(resource.update(Manifest="[]"))

    assert all(sandbox.kube.get("ConfigMap", it["metadata"]["name"], "default") for it in objects)


def outgrow_the_history_and_act_by_hand(sandbox, resource):
    _ok(resource.create(**_version(resource, 1)))
    _ok(resource.update(**_version(resource, 2)))
    target = {"cluster": sandbox.cluster_name, "release": resource.release}
    planned = {"action": "plan", "properties": _version(resource, 3)}
    applied = planned | {"action": "apply"}
    for action in (planned, applied, {"action": "rollback"}, {"action": "forget"}):
        execution = sandbox.execute(target | action)
        assert execution["status"] == "SUCCEEDED", execution


def adopt_what_aws_cdk_deployed(sandbox, resource):
    sandbox.eks.grant_access(TEAM_ROLE, ["system:masters"])
    for number, role in enumerate((None, TEAM_ROLE)):
        served = resource.stack.resource(f"Served{number}", KUBERNETES_RESOURCE)
        served.properties = {"Manifest": json.dumps([config_map("absent")]), "RoleArn": role}
        _ok(served.update(**served.properties, ConstructPath="Shop/Served"))


def fail_and_restore(sandbox, resource):
    _ok(resource.create(**_version(resource, 1)))
    with sandbox.intercept(partial(_refuse, "DELETE")):
        assert "Restored revision 1." in resource.update(**_version(resource, 2)).reason


def fail_to_restore(sandbox, resource):
    _ok(resource.create(**_version(resource, 1)))
    with sandbox.intercept(partial(_refuse, "PATCH")):
        assert "Not restored" in resource.update(**_version(resource, 2)).reason


def fail_to_start(sandbox, resource):
    def refuse(call):
        return Fault.status(403) if call.operation == "StartExecution" else None

    with sandbox.intercept(refuse):
        assert not resource.create(**_version(resource, 1)).ok


def stop_in_each_step_under_another_role(sandbox, resource):
    sandbox.eks.grant_access(TEAM_ROLE, ["system:masters"])
    _ok(resource.create(**_version(resource, 0), RoleArn=TEAM_ROLE))
    for number, step in enumerate(("DeleteImmutable", "Apply", "Verify", "Prune"), 1):
        properties = _version(resource, number) | {"RoleArn": TEAM_ROLE}
        _cut_short(sandbox, resource, properties, partial(_checks_the_lock, step))
    _ok(resource.delete())


def stop_on_the_way_back(sandbox, resource):
    with sandbox.intercept(partial(_refuse, "PATCH")) as calls:

        def is_planning_the_restore(call):
            return _checks_the_lock("Diff", call) and any(it.function == "Restore" for it in calls)

        _cut_short(sandbox, resource, _version(resource, 1), is_planning_the_restore)


def die_with_a_revision_prepared(sandbox, resource):
    def is_committing(call):
        return (call.function, call.method) == ("Finish", "PUT") and "head.json" in call.path

    def die(execution_arn):
        sandbox.machine.fail(execution_arn, error="")

    _cut_short(sandbox, resource, _version(resource, 1), is_committing, die)


def manage_addons(sandbox, resource):
    sandbox.eks.cluster(sandbox.cluster_name).addons.seconds = 0.05
    resource = resource.stack.resource("Addons", "Custom::EksAddons")
    identity = [{"ServiceAccount": "aws-node", "RoleArn": ADDON_ROLE}]
    addons = {"vpc-cni": {"PodIdentityAssociations": identity}}
    _ok(resource.create(Addons=addons, Tags={"old": "tag"}))
    addons["coredns"] = {"ConfigurationValues": '{"replicaCount": 3}'}
    _ok(resource.update(Addons=addons, Tags={"new": "tag"}))
    _ok(resource.delete())


def deploy_a_chart_with_a_hook(sandbox, resource):
    resource = resource.stack.resource("Chart", "Custom::HelmChart")
    name = resource.stack.name
    files = chart(config_map(name), hook(config_map(f"{name}-hook"), "pre-install,pre-upgrade"))
    properties = {"ChartAssetURL": sandbox.upload(tgz(files), f"{name}.tgz")}
    sandbox.eks.grant_access(TEAM_ROLE, ["system:masters"])
    _ok(resource.create(**properties))
    properties["RoleArn"] = TEAM_ROLE
    _ok(resource.update(**properties, Values="a: 1"))
    _cut_short(sandbox, resource, properties, partial(_checks_the_lock, "Hook"))
    _ok(resource.delete())


def watch_an_alarm(sandbox, resource):
    """It runs out of data, which takes a look at its history and draws a warning."""
    alarm = Alarm(sandbox.client("cloudwatch"), resource.stack.name)
    gates = {"Alarms": [alarm.name], "BakeSeconds": 0}
    with on_write(sandbox, lambda: alarm.set("INSUFFICIENT_DATA")):
        _ok(resource.create(**_version(resource, 1), **gates))
    _cut_short(sandbox, resource, _version(resource, 2) | gates, partial(_checks_the_lock, "Bake"))


STORIES = (
    mend_drift_in_a_round,
    stop_a_plan,
    read_every_source,
    keep_what_moves_to_each_kind_of_file,
    outgrow_the_history_and_act_by_hand,
    adopt_what_aws_cdk_deployed,
    fail_and_restore,
    fail_to_restore,
    fail_to_start,
    stop_in_each_step_under_another_role,
    stop_on_the_way_back,
    die_with_a_revision_prepared,
    manage_addons,
    watch_an_alarm,
    deploy_a_chart_with_a_hook,
)


def _version(resource, number):
    """Each replaces one object of the one before, prunes another, and has to be verified."""
    name = resource.stack.name
    fixed = config_map(f"{name}-fixed", value=str(number)) | {"immutable": True}
    added = annotated(config_map(f"{name}-{number}"), {"kubestep.io/wait": "jsonpath={.data.key}"})
    uid = {"Object": f"ConfigMap/{name}-fixed", "JsonPath": "{.metadata.uid}"}
    return {"Manifest": manifest(fixed, added), "Replace": True, "Outputs": {"Uid": uid}}


def _ok(answer):
    assert answer.ok, answer.reason
    return answer


def _refuse(method, call):
    is_meant = (call.service, call.method) == ("kubernetes", method)
    return Fault.status(400) if is_meant and call.is_write else None


def _checks_the_lock(step, call):
    return call.function == step and call.path.endswith("/head.json")


def _cut_short(sandbox, resource, properties, is_the_moment, end=None):
    """Ends the execution at that moment, and lets the function go on after the watchdog."""
    ended = []

    def hold(call):
        if is_the_moment(call):
            if not ended:
                ended.append(call)
                (end or sandbox.machine.stop)(pending.execution_arn)
            # Also for the same call again, from a client that tired of waiting.
            sandbox.machine.wait(pending.execution_arn)

    with sandbox.intercept(hold):
        pending = resource.send("Update" if resource.properties else "Create", properties)
        answer = pending.wait()
        sandbox.kube.wait_for(sandbox.lambdas.is_idle)
    assert ended, answer.reason
    assert not answer.ok
