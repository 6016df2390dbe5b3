import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from cfnlint.decode import cfn_yaml
from jsonschema import Draft7Validator

from kubestep.inputs.properties.resources import BUILT_IN_ATTRIBUTES, parse_properties
from kubestep.inputs.properties.types import ADDONS_TYPE
from kubestep.model.objects.annotations import KEEP_MARKS, USER_ANNOTATIONS
from scripts.schema import generated_files
from tests.input.reading import objects

ROOT = Path(__file__).parents[2]
SCHEMAS = ROOT / "infra" / "schema"
MANUAL = (ROOT / "docs" / "properties.md").read_text(encoding="utf-8")
EXAMPLE = re.search(r"```yaml\n(.*?)```", MANUAL, re.DOTALL)[1]
FAULTY = """
Resources:
  Addons:
    Type: Custom::EksAddons
    Properties:
      ServiceToken: !ImportValue kubestep-ServiceToken
      ClusterName: prod
      Replace: true
      Addons:
        coredns: {Verison: latest}
  Web:
    Type: Custom::KubernetesManifest
    Properties:
      ServiceToken: !ImportValue kubestep-ServiceToken
      ClusterName: prod
      Manifest: {kind: Pod}
"""


def test_the_committed_schemas_and_manual_match_the_models():
    for path, text in generated_files(ROOT).items():
        assert path.read_text(encoding="utf-8") == text, "Run python -m scripts.schema"


def test_the_manual_lists_every_property_attribute_and_annotation():
    schema = json.loads((SCHEMAS / "KubernetesManifest.json").read_text())
    parts = [schema, *schema["definitions"].values()]
    names = [name for part in parts for name in part["properties"]]
    for name in (*names, *BUILT_IN_ATTRIBUTES, *USER_ANNOTATIONS, *KEEP_MARKS):
        assert f"\n| `{name}` |" in MANUAL


def test_the_manuals_example_is_read():
    resource = cfn_yaml.loads(EXAMPLE)["Resources"]["Web"]
    raw = json.loads(json.dumps(resource["Properties"])) | {"ServiceToken": "arn"}
    properties = parse_properties(resource["Type"], raw)
    (service,) = objects(properties.manifest, **properties.substitutions)
    assert service["spec"]["ports"] == [{"port": 443}]


def test_cfn_lint_passes_the_example_and_finds_mistakes(tmp_path):
    (tmp_path / "good.yaml").write_text(EXAMPLE)
    (tmp_path / "bad.yaml").write_text(FAULTY)
    command = [Path(sys.executable).with_name("cfn-lint"), "--format", "json"]
    done = subprocess.run(
        [*command, "--registry-schemas", SCHEMAS, "--template", "good.yaml", "bad.yaml"],
        cwd=tmp_path,
        env=os.environ | {"AWS_EC2_METADATA_DISABLED": "true"},
        capture_output=True,
    )
    found = {
        (match["Filename"], match["Location"]["Path"][-1]) for match in json.loads(done.stdout)
    }
    assert found == {("bad.yaml", name) for name in ("Replace", "Verison", "Manifest")}


@pytest.mark.parametrize(
    ("template", "faults"),
    [
        (EXAMPLE, []),
        (EXAMPLE.replace("Namespace: shop", "Prune: !If [Test, true, false]"), []),
        (FAULTY, ["Addons", "Manifest", "Properties"]),
    ],
    ids=["example", "functions", "faulty"],
)
def test_the_editor_schema_checks_whole_templates(template, faults):
    schema = yaml.safe_load((SCHEMAS / "template.schema.yaml").read_text())
    Draft7Validator.check_schema(schema)
    errors = Draft7Validator(schema).iter_errors(cfn_yaml.loads(template))
    assert sorted(error.path[-1] for error in errors) == faults


def test_the_addons_schema_offers_just_what_the_provider_takes():
    schema = json.loads((SCHEMAS / "EksAddons.json").read_text())
    Draft7Validator.check_schema(schema)
    raw = dict.fromkeys(schema["properties"]) | {"ClusterName": "prod"}
    assert parse_properties(ADDONS_TYPE, raw).cluster_name == "prod"
    assert "Manifest" not in raw
