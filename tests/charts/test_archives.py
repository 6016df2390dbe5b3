import gzip
import io
import json
import tarfile
import time

import pytest

from kubestep.features.charts.source import archives
from kubestep.features.charts.source.archives import content_digest, crds_alone, files_of, packed
from kubestep.features.charts.source.schemas import without_outside_schemas
from kubestep.model.errors import KubestepError
from tests.charts.building import chart, tgz, within, zipped
from tests.objects import config_map

FILES = chart(config_map("settings"))
MIB = 1 << 20


def test_api_versions_are_taken_from_where_a_template_spells_them_out():
    files = {
        "templates/a.yaml": b"apiVersion: apps/v1\r\n---\napiVersion: {{ .Values.api }}\n",
        "charts/b/templates/b.yaml": b"kind: Job\napiVersion: batch/v1\n  apiVersion: inner/v1\n",
        "README.md": b"apiVersion: policy/v1\n",
    }

    assert archives.api_versions_in(files) == {"apps/v1", "batch/v1"}


@pytest.mark.parametrize(
    "archive",
    [
        pytest.param(tgz(FILES), id="helm package"),
        pytest.param(tgz(FILES, "./shop"), id="tar of ./shop"),
        pytest.param(tgz(FILES, "."), id="tar of the folder's contents"),
        pytest.param(zipped(FILES), id="a CDK asset"),
        pytest.param(zipped(within("shop", FILES)), id="zip of the folder"),
        pytest.param(
            zipped(within("shop", FILES) | {"__MACOSX/shop/._Chart.yaml": b"\0"}), id="from macOS"
        ),
        pytest.param(
            zipped({path.replace("/", "\\"): it for path, it in within("shop", FILES).items()}),
            id="from Windows",
        ),
        pytest.param(packed(FILES), id="as helm is given it"),
    ],
)
def test_chart_is_the_same_however_it_was_packed(archive):
    assert files_of(archive) == FILES
    assert content_digest(files_of(archive)) == content_digest(dict(reversed(FILES.items())))


def nested(depth):
    return tgz(FILES | ({"charts/inner.tgz": nested(depth - 1)} if depth else {}))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: b"apiVersion: v2", "not a chart's .tgz"),
        (lambda: tgz(FILES)[:-40], "damaged"),
        (lambda: zipped(FILES)[:-40], "damaged"),
        (lambda: zipped({"README.md": b""}), "with Chart.yaml in its top folder"),
        (lambda: zipped(within("a", FILES) | within("b", FILES)), "must hold one chart"),
        (lambda: zipped(FILES | {"../x": b""}), "outside the chart's folder"),
        (lambda: zipped(FILES | {"/x": b""}), "outside the chart's folder"),
        (lambda: tgz(FILES | {"big": bytes(5 * MIB + 1)}), "shop/big passes Helm's limit of 5 MiB"),
        (lambda: tgz(FILES | dict.fromkeys(map(str, range(21)), bytes(5 * MIB))), "100 MiB"),
        (lambda: zipped(FILES | dict.fromkeys(map(str, range(20_001)), b"")), "20,000 files"),
        (lambda: nested(11), "nested more than 10 deep"),
    ],
)
def test_bad_archive_is_refused_quickly_with_the_cause(make, cause):
    archive, start = make(), time.process_time()

    with pytest.raises(KubestepError, match=cause):
        files_of(archive)

    assert time.process_time() - start < 3


def test_subcharts_count_towards_the_limit(monkeypatch):
    monkeypatch.setattr(archives, "MAX_CHART_BYTES", MIB)
    subchart = tgz(FILES | {"data": bytes(MIB // 2)})

    assert files_of(tgz(FILES | {"charts/a.tgz": subchart}))
    with pytest.raises(KubestepError, match="for a chart"):
        files_of(tgz(FILES | {"charts/a.tgz": subchart, "charts/b.tgz": subchart}))


def test_links_in_an_archive_are_not_followed():
    buffer = io.BytesIO(gzip.decompress(tgz(FILES)))
    with tarfile.open(fileobj=buffer, mode="a") as archive:
        link = tarfile.TarInfo("shop/files/linked")
        link.type, link.linkname = tarfile.SYMTYPE, "../values.yaml"
        archive.addfile(link)

    assert files_of(gzip.compress(buffer.getvalue())) == FILES


def test_chart_for_listing_crds_keeps_all_but_templates():
    subchart = chart(config_map("inner"), name="inner", files={"crds/a.yaml": "{}"})

    assert crds_alone(FILES) is None
    assert sorted(crds_alone(files_of(tgz(FILES | {"charts/inner.tgz": tgz(subchart)})))) == [
        "Chart.yaml",
        "charts/inner-tgz/Chart.yaml",
        "charts/inner-tgz/crds/a.yaml",
        "charts/inner-tgz/values.yaml",
        "values.yaml",
    ]


@pytest.mark.parametrize(
    ("schema", "stays"),
    [
        ({"properties": {"a": {"$ref": "#/$defs/a"}}}, True),
        ({"$schema": "http://json-schema.org/draft-07/schema#"}, True),
        ({"$schema": "https://json-schema.org/draft/2020-12/schema"}, True),
        ({"$schema": "http://json-schema.org/schema#"}, True),
        ({"properties": {"$ref": {"type": "string"}}}, True),
        ({"allOf": [{"$ref": "https://example.test/a.json#/b"}]}, False),
        ({"$ref": "file:///a.json"}, False),
        ({"$ref": "a.json"}, False),
        ({"$dynamicRef": "https://example.test/a.json"}, False),
        ({"$schema": "https://example.test/schema"}, False),
        ({"$schema": "https://json-schema.org.example.test/schema"}, False),
    ],
)
@pytest.mark.parametrize("path", ["values.schema.json", "charts/a/charts/b/values.schema.json"])
def test_schema_reaches_helm_only_if_it_refers_to_nothing_outside_itself(path, schema, stays):
    files, warnings = without_outside_schemas(FILES | {path: json.dumps(schema).encode()})

    assert (path in files, len(warnings)) == (stays, not stays)
    assert FILES.items() <= files.items()
