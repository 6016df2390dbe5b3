import pytest

from kubestep.inputs.properties.resources import parse_properties
from kubestep.inputs.properties.types import CHART_TYPE, MANIFEST_TYPE
from kubestep.model.errors import KubestepError

HTTP = {"Repository": "https://charts.example.test", "Chart": "shop"}


def parsed(resource_type=CHART_TYPE, **properties):
    return parse_properties(resource_type, {"ClusterName": "prod", **properties})


@pytest.mark.parametrize(
    ("more", "seconds"),
    [
        ({}, 1200),
        ({"Timeout": "300s"}, 300),
        ({"Timeout": "1h5m"}, 3900),
        ({"Timeout": "300s", "TimeoutSeconds": "60"}, 60),
    ],
)
def test_aws_cdks_timeout_counts_unless_ours_is_set(more, seconds):
    assert parsed(**HTTP, **more).timeout_seconds == seconds


@pytest.mark.parametrize(
    ("properties", "cause"),
    [
        ({"Manifest": "[]"}, "Name the chart"),
        ({"Repository": HTTP["Repository"]}, "Name the chart"),
        (HTTP | {"ChartAssetURL": "s3://a/b.tgz"}, "in place of Chart, Repository and Version"),
        (HTTP | {"Chart": "oci://example.test/shop"}, "leave out Repository"),
        (HTTP | {"Chart": "stable/shop"}, "without a repository's"),
        (HTTP | {"Chart": "--help"}, "is not a chart's name"),
        (HTTP | {"Repository": "s3://charts"}, "a chart in S3 in ChartAssetURL"),
        (HTTP | {"Repository": "https://me:hunter2@example.test"}, "goes in RepositorySecret"),
        (HTTP | {"Release": "Shop"}, "is not a release's name"),
        (HTTP | {"Release": "a" * 54}, "up to 53"),
        (HTTP | {"Values": {"password": "hunter2"}}, "must be a string, not a map"),
        (HTTP | {"Timeout": "soon"}, "such as 300s"),
        (HTTP | {"PostRender": [{"Target": "Job", "Pacth": "{}"}]}, "Patch"),
        (HTTP | {"SkipCRDs": True}, "SkipCrds"),
    ],
)
def test_bad_properties_are_refused_with_the_cause_and_quote_no_password(properties, cause):
    with pytest.raises(KubestepError, match=cause) as refusal:
        parsed(**properties)

    assert "hunter2" not in str(refusal.value)


def test_manifest_takes_no_chart():
    with pytest.raises(KubestepError, match="Unknown property 'Chart'"):
        parsed(MANIFEST_TYPE, **HTTP, Manifest="[]")
