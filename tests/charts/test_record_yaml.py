"""The YAML of Helm's record, and of `kubestep get`, reads back as it was."""

import json

import pytest
import yaml

from kubestep.inputs.manifest import parse_yaml_value
from kubestep.inputs.manifest.yaml_writer import yaml_of

TEXTS = ["", " x", "y", "1e3", "0o7", "22:22", "2024-01-01", "=", "<<", "~", "a: b", "#", "é😀"]
TEXTS += ["a\nb\n", "a\n\n", " a\nb", "\x00", "\u2028", "x " * 200]


@pytest.mark.parametrize("read", [yaml.safe_load, lambda text: parse_yaml_value(text, "It")])
def test_every_kind_of_value_comes_back(read):
    shared = {"same": [1]}
    others = [1, -1.5, 1e-7, True, None, {}, [], [[]], shared, shared]
    value = {"texts": TEXTS, "keys": dict.fromkeys(TEXTS, "v"), "others": others}

    assert json.dumps(read(yaml_of([value]))) == json.dumps(value)
