import pytest

from kubestep.inputs.properties.resources import S3Uri, parse_properties
from kubestep.inputs.properties.types import ADDONS_TYPE, MANIFEST_TYPE
from kubestep.model.errors import KubestepError

ROLE = "arn:aws:iam::123456789012:role/deploy"


def parse(**raw):
    return parse_properties(MANIFEST_TYPE, {"ClusterName": "prod", "Manifest": "[]", **raw})


def refusal(**raw):
    with pytest.raises(KubestepError) as caught:
        parse(**raw)
    return str(caught.value)


def test_defaults_destroy_nothing_unasked():
    found = parse()
    assert (found.prune, found.wait, found.prune_allowlist) == (True, True, None)
    assert not any([found.replace, found.overwrite, found.take_ownership, found.skip_validation])
    assert (found.namespace, found.timeout_seconds, found.service_timeout) == (
        "default",
        1200,
        3600,
    )


def test_booleans_and_numbers_may_arrive_as_strings():
    as_strings = parse(Prune="false", Replace="True", TimeoutSeconds="60", Substitutions={"A": "1"})
    assert as_strings == parse(Prune=False, Replace=True, TimeoutSeconds=60, Substitutions={"A": 1})
    assert (as_strings.prune, as_strings.replace, as_strings.timeout_seconds) == (False, True, 60)


def test_aws_cdk_properties_carry_over_under_its_type():
    raw = {"ServiceToken": "arn", "ClusterName": "prod", "RoleArn": ROLE, "Manifest": "[]"}
    raw |= {"PruneLabel": "aws.cdk.eks/prune-c8", "Overwrite": "true"}
    found = parse_properties("Custom::AWSCDK-EKS-KubernetesResource", raw)
    assert (found.role_arn, found.overwrite) == (ROLE, True)


def test_s3_uris_come_alone_or_in_a_list():
    assert parse(ManifestS3Uri="s3://b/a b#.yaml").manifest_s3_uris == [S3Uri("b", "a b#.yaml")]
    uris = ["s3://b/x/y?versionId=a+b.c", "s3://c/z"]
    found = parse(ManifestS3Uri=uris).manifest_s3_uris
    assert found == [S3Uri("b", "x/y", "a+b.c"), S3Uri("c", "z")]
    assert list(map(str, found)) == uris


def test_the_allowlist_takes_both_spellings():
    kinds = ["core/v1/ConfigMap", "Secret.core", "apps/v1/Deployment", "Ingress.networking.k8s.io"]
    assert parse(PruneAllowlist=kinds).prune_allowlist == [
        ("", "ConfigMap"),
        ("", "Secret"),
        ("apps", "Deployment"),
        ("networking.k8s.io", "Ingress"),
    ]
    assert parse(PruneAllowlist=[]).prune_allowlist == []


def test_addons_have_defaults_and_none_is_added():
    association = {"ServiceAccount": "aws-node", "RoleArn": ROLE}
    addons = {"vpc-cni": {"Preserve": "false", "PodIdentityAssociations": [association]}, "b": None}
    found = parse_properties(ADDONS_TYPE, {"ClusterName": "prod", "Addons": addons}).addons
    assert list(found) == ["vpc-cni", "b"]
    assert (found["b"].enabled, found["b"].version, found["b"].preserve) == (True, "latest", True)
    assert found["vpc-cni"].preserve is False
    assert found["vpc-cni"].pod_identity_associations[0].role_arn == ROLE


def test_only_the_addons_type_may_declare_nothing():
    assert parse_properties(ADDONS_TYPE, {"ClusterName": "prod"}).addons == {}
    assert parse(Manifest=None, Addons={"coredns": {}}, Fargate="true", Tags={"a": "b"}).fargate
    assert "nothing to deploy" in refusal(Manifest=None, ManifestS3Uri=[], Addons={})


def test_the_addons_type_takes_no_manifest():
    with pytest.raises(KubestepError, match="Custom::EksAddons does not take Manifest"):
        parse_properties(ADDONS_TYPE, {"ClusterName": "prod", "Manifest": "[]"})


def test_readiness_takes_custom_and_built_in_kinds():
    rules = {"Rollout.argoproj.io": {"Fail": "condition=Degraded"}, "Ingress": {"Wait": False}}
    found = parse(Readiness=rules | {"Job.batch": {"Wait": "true"}}).readiness
    assert [(rule.wait, rule.fail) for rule in found.values()] == [
        (None, "condition=Degraded"),
        ("false", None),
        ("true", None),
    ]


def test_pods_are_restarted_only_on_request():
    assert not parse().restart_on_change
    assert parse(RestartOnChange="true").restart_on_change
    with pytest.raises(KubestepError, match="does not take RestartOnChange"):
        parse_properties(ADDONS_TYPE, {"ClusterName": "prod", "RestartOnChange": "true"})


def rule(kind="Job", **entry):
    return {"Readiness": {kind: entry}}


def output(name="Host", **changes):
    return {"Outputs": {name: {"Object": "Service/web", "JsonPath": "{.spec.type}", **changes}}}


MISTAKES = [
    ({"Replce": "true"}, "Unknown property 'Replce'. Did you mean Replace?"),
    ({"cluster_name": "a"}, "Did you mean ClusterName?"),
    ({"Zzz": "a"}, "Known names: ServiceToken,"),
    ({"Addons": {"a": {"Verison": "1"}}}, "Addons.a: Unknown property 'Verison'. Did you mean Ver"),
    ({"Addons": {"a": {"PodIdentityAssociations": [{"Role": ROLE}]}}}, "Did you mean RoleArn?"),
    (output(JSONPath="{.a}"), "Did you mean JsonPath?"),
    ({"ClusterName": None}, "ClusterName: is required."),
    ({"ClusterName": "arn:aws:eks:us-east-1:1:cluster/a"}, "an ARN will not do"),
    ({"RoleArn": "deploy"}, "RoleArn: 'deploy' is not the ARN"),
    ({"Manifest": {"kind": "Pod"}}, "CloudFormation turns the numbers"),
    ({"Manifest": [{"kind": "Pod"}]}, "CloudFormation turns the numbers"),
    ({"Manifest": " \n", "ManifestS3Uri": "s3://b/k"}, "Manifest: is empty."),
    ({"ManifestS3Uri": "s3://bucket/folder/"}, "ManifestS3Uri: must name a file"),
    ({"Namespace": "Shop"}, "Namespace: 'Shop' is not"),
    ({"Prune": "no"}, "Prune: must be true or false."),
    ({"TimeoutSeconds": "0"}, "TimeoutSeconds: must be a whole number"),
    ({"ServiceTimeout": "3601"}, "from 1 to 3600"),
    ({"PruneAllowlist": ["Deployment"]}, "Write group/version/Kind or Kind.group"),
    ({"PruneAllowlist": "core/v1/Secret"}, "PruneAllowlist: must be a list."),
    ({"Substitutions": {"A:json": "1"}}, "'A:json' is not a name"),
    ({"Addons": ["coredns"]}, "Addons: must be a map."),
    ({"Addons": {"a": {"Version": "Latest"}}}, "is not latest, default or a version"),
    ({"Addons": {"a": {"ResolveConflictsOnUpdate": "x"}}}, "must be 'OVERWRITE', 'PRESERVE' or"),
    ({"Addons": {"a": {"ConfigurationValues": {"b": "1"}}}}, "CloudFormation turns the numbers"),
    *((output(name), "is a built-in attribute") for name in ("Release", "Revision")),
    (rule(Wait="ready"), "Readiness.Job.Wait: 'ready' is not a wait rule"),
    (rule(Fail="jsonpath={.a[x]}"), "Readiness.Job.Fail: '{.a[x]}' is not a valid JSONPath"),
    (rule(Fails="false"), "Did you mean Fail?"),
    (rule(), "Readiness.Job: needs Wait, Fail or both."),
    *(
        (rule(kind, Wait="false"), f"{kind!r} does not name a kind")
        for kind in ("Rollout", "Rollout.argoproj", "rollouts.argoproj.io", "apps/v1/Deployment")
    ),
    (rule("Addon.eks.kubestep.io", Wait="false"), "Set its Wait under Addons"),
    (output(Object="secret/db"), "a Secret cannot be an output"),
    (output(Object="Secret.core/shop/db"), "a Secret cannot be an output"),
    (output(Object="web"), "Outputs.Host.Object: 'web' does not name an object"),
    (output(JsonPath="{.a["), "Outputs.Host.JsonPath: "),
]


@pytest.mark.parametrize(("raw", "expected"), MISTAKES, ids=[text for _, text in MISTAKES])
def test_mistakes_name_the_property_and_the_cause(raw, expected):
    assert expected in refusal(**raw)


@pytest.mark.parametrize(
    "raw",
    [
        {"Manifest": {"stringData": "hunter2"}},
        {"Manifest": "hunter2", "Typo": "hunter2"},
        {"Substitutions": {"Password": ["hunter2"]}},
        {"Substitutions": "Password=hunter2"},
        {"ManifestS3Uri": "https://example.com/?signature=hunter2"},
    ],
)
def test_errors_never_quote_manifests_or_substitutions(raw):
    assert "hunter2" not in refusal(**raw)


def test_printing_the_properties_shows_no_values():
    assert "hunter2" not in repr(parse(Manifest="hunter2", Substitutions={"A": "hunter2"}))
