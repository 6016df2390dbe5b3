import datetime
import inspect
import json

import pytest

from kubestep.inputs.properties.resources import AddonProperties, Properties, parse_properties
from kubestep.inputs.properties.types import ADDONS_TYPE
from tests.cdk.synthesized import MANIFEST, config_map, synth

pytestmark = pytest.mark.xdist_group("cdk")

ROLE = "arn:aws:iam::123456789012:role/team"


@pytest.fixture
def declare(kubestep, stack, imported):
    return lambda id="Settings", **options: kubestep.Manifest(stack, id, cluster="prod", **options)


def ingress(**annotations):
    metadata = {"name": "web", "annotations": annotations}
    return {"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": metadata}


def aliases(model):
    return {field.alias for field in model.model_fields.values()}


def test_manifest_takes_every_argument_of_the_construct_it_replaces(cdk, kubestep):
    from kubestep_cdk.options import ReleaseOptions

    taken = {*inspect.signature(kubestep.Manifest.__init__).parameters}
    taken |= ReleaseOptions.__optional_keys__

    for module in (cdk.aws_eks, cdk.aws_eks_v2):
        assert set(inspect.signature(module.KubernetesManifest.__init__).parameters) <= taken


def test_every_property_can_be_set_and_the_provider_accepts_it(
    cdk, kubestep, stack, declare, tmp_path
):
    from aws_cdk.aws_cloudwatch import Alarm

    alarm_arn = "arn:aws:cloudwatch:eu-west-1:123456789012:alarm:errors"
    (tmp_path / "extra.yaml").write_text(json.dumps(config_map("extra")))
    addon = kubestep.Addon(
        version="default",
        resolve_conflicts_on_create="NONE",
        resolve_conflicts_on_update="PRESERVE",
        configuration_values={"replicaCount": 3},
        service_account_role_arn=ROLE,
        pod_identity_associations={"coredns": ROLE},
        preserve=False,
        tags={"team": "dns"},
        wait=False,
    )
    declare(
        manifest=[config_map()],
        files=[tmp_path / "extra.yaml"],
        namespace="shop",
        substitutions={"Name": "value"},
        replace=True,
        prune=False,
        prune_allowlist=["core/v1/ConfigMap"],
        skip_validation=True,
        readiness={"Ingress": kubestep.Readiness(wait=False, fail="condition=Refused")},
        restart_on_change=True,
        on_drift="mend",
        run_tests=True,
        alarms=[Alarm.from_alarm_arn(stack, "Errors", alarm_arn)],
        bake_seconds=60,
        outputs={"Uid": kubestep.Output("ConfigMap/settings", "{.metadata.uid}")},
        role_arn=ROLE,
        overwrite=True,
        take_ownership=True,
        wait=False,
        timeout=cdk.Duration.minutes(2),
        service_timeout=cdk.Duration.minutes(10),
    )
    kubestep.Addons(
        stack,
        "Addons",
        cluster="prod",
        addons={"coredns": addon},
        tags={"cost": "platform"},
        fargate=True,
        kubernetes_version="1.34",
    )

    template = synth(stack)

    manifest, addons = template.properties(), template.properties(ADDONS_TYPE)
    assert manifest.keys() | addons.keys() == aliases(Properties) - {"PruneLabel"}
    assert addons["Addons"]["coredns"].keys() == aliases(AddonProperties)
    resolved = {"ServiceToken": "token", "ManifestS3Uri": "s3://assets/extra.yaml"}
    parsed = parse_properties(MANIFEST, manifest | resolved)
    assert (parsed.timeout_seconds, parsed.service_timeout, parsed.prune) == (120, 600, False)
    assert (parsed.alarms, parsed.bake_seconds) == ([alarm_arn], 60)
    assert parsed.readiness["Ingress"].model_dump() == {
        "wait": "false",
        "fail": "condition=Refused",
    }
    coredns = parse_properties(ADDONS_TYPE, addons | {"ServiceToken": "token"}).addons["coredns"]
    assert json.loads(coredns.configuration_values) == {"replicaCount": 3}


def test_logical_id_differs_from_the_old_constructs(cdk, kubestep, app, clusters):
    before, after = cdk.Stack(app, "Before"), cdk.Stack(app, "After")
    cluster = clusters.aws_eks(before)
    old = cdk.aws_eks.KubernetesManifest(before, "App", cluster=cluster, manifest=[config_map()])
    kubestep.Provider.from_exports(after, "Kubestep")
    new = kubestep.Manifest(after, "App", cluster="prod", manifest=[config_map()])

    old_id = before.resolve(before.get_logical_id(old.node.default_child))
    assert old_id.startswith("App")
    assert after.resolve(after.get_logical_id(new.node.default_child)) != old_id


@pytest.mark.parametrize("scheme", [None, "INTERNAL", "INTERNET_FACING"])
def test_ingress_alb_annotates_as_the_old_construct_does(cdk, stack, declare, clusters, scheme):
    objects = [ingress(), ingress(**{"kubernetes.io/ingress.class": "own"}), config_map()]
    options = {
        "manifest": objects,
        "ingress_alb": True,
        "ingress_alb_scheme": scheme and cdk.aws_eks.AlbScheme[scheme],
    }
    cluster = cdk.aws_eks.Cluster.from_cluster_attributes(
        stack, "Cluster", cluster_name="prod", kubectl_role_arn=ROLE, prune=False
    )
    cdk.aws_eks.KubernetesManifest(stack, "Old", cluster=cluster, **options)
    declare(**options)

    template = synth(stack)

    old = template.properties("Custom::AWSCDK-EKS-KubernetesResource")["Manifest"]
    assert json.loads(template.properties()["Manifest"]) == json.loads(old)
    assert objects[0] == ingress()


def test_cluster_that_turns_pruning_off_keeps_it_off(cdk, kubestep, stack, imported):
    cluster = cdk.aws_eks.Cluster.from_cluster_attributes(
        stack, "Cluster", cluster_name="prod", prune=False
    )
    kubestep.Manifest(stack, "Settings", cluster=cluster, manifest=[config_map()])

    assert synth(stack).properties()["Prune"] is False


def test_large_manifest_becomes_an_asset_that_holds_no_token(cdk, stack, declare):
    url = cdk.aws_sqs.Queue(stack, "Queue").queue_url
    ssm = "{{resolve:ssm:/shop/colour}}"
    declare(manifest=[config_map(a=f"at {url}", b=url, c=ssm, filler="x" * 50_000)])

    template = synth(stack)

    properties = template.properties()
    assert "Manifest" not in properties
    (uri,) = properties["ManifestS3Uri"]
    (stored,) = json.loads(template.assets[uri["Fn::Sub"].rpartition("/")[2]].read_text())
    assert [stored["data"][key] for key in "abc"] == ["at ${Cdk0}", "${Cdk0}", "${Cdk1}"]
    queue = template.only_id("AWS::SQS::Queue")
    assert properties["Substitutions"] == {"Cdk0": {"Ref": queue}, "Cdk1": ssm}


def test_unrelated_tokens_do_not_change_a_manifest(cdk, kubestep, app):
    def manifest_of(name):
        stack = cdk.Stack(app, name)
        kubestep.Provider.from_exports(stack, "Kubestep")
        data = config_map(url=cdk.aws_sqs.Queue(stack, "Queue").queue_url)
        kubestep.Manifest(stack, "Settings", cluster="prod", manifest=[data])
        return stack

    first, second = manifest_of("First"), manifest_of("Second")

    assert synth(first).properties() == synth(second).properties()


def test_null_is_written_only_where_it_is_asked_for(cdk, stack, declare):
    declare(manifest=[config_map(absent=None, empty=cdk.JsonNull.INSTANCE)])

    assert json.loads(synth(stack).properties()["Manifest"])[0]["data"] == {"empty": None}


def test_lifted_names_leave_the_users_own_text_alone(cdk, stack, declare):
    declare(manifest=[config_map(script="echo ${Cdk0}", region=cdk.Aws.REGION)])

    assert synth(stack).properties()["Substitutions"] == {"CdkX0": {"Ref": "AWS::Region"}}


def test_manifests_of_one_stack_share_one_asset_grant(stack, declare, tmp_path):
    (tmp_path / "a.yaml").write_text(json.dumps(config_map()))
    declare("First", files=[tmp_path / "a.yaml"])
    declare("Second", files=[tmp_path / "a.yaml"])

    template = synth(stack)

    grant = template.only_id("AWS::IAM::Policy")
    assert [template.depends_on(it) for it in template.ids(MANIFEST)] == [{grant}, {grant}]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "give manifest, chart or files"),
        ({"manifest": config_map()}, "manifest takes a list"),
        ({"files": "app.yaml"}, "files takes a list"),
        ({"files": ["absent.yaml"]}, "no file or folder absent.yaml"),
        ({"files": [__file__], "ingress_alb": True}, "Write the annotations in the files"),
        ({"manifest": [config_map(day=datetime.date(2026, 1, 1))]}, "a date is not JSON"),
        ({"manifest": [{"apiVersion": "v1", "kind": "Secret"}]}, r"\[0\] has no metadata.name"),
        ({"kustomization": "absent"}, "absent is not a folder"),
        ({"manifest": [], "outputs": {"Revision": None}}, "Revision is a built-in attribute"),
        ({"manifest": [], "take_owner": True}, "no option take_owner"),
    ],
)
def test_mistake_is_refused_with_the_constructs_path(declare, options, message):
    with pytest.raises((TypeError, ValueError, OSError), match=f"Shop/Settings: .*{message}"):
        declare(**options)


def test_empty_folder_is_refused_and_not_taken_as_prune_everything(declare, tmp_path):
    with pytest.raises(ValueError, match=r"holds no \.yaml"):
        declare(files=[tmp_path])


def test_unknown_output_is_refused(declare):
    with pytest.raises(ValueError, match="has no output Host"):
        declare(manifest=[]).output("Host")


def test_stack_without_a_provider_is_told_to_give_one(kubestep, stack):
    with pytest.raises(ValueError, match="give a provider"):
        kubestep.Manifest(stack, "Settings", cluster="prod", manifest=[])
