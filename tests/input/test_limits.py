import json
import subprocess
import sys

import pytest

from kubestep.model.errors import KubestepError
from kubestep.model.manifest import MAX_MANIFEST_BYTES, Source, limits, read_manifest
from tests.input.reading import HEAD, objects, read, refusal, thing

# The caps are on CPU time and address space, so a busy machine does not matter.
CAPPED_READER = """
import resource, sys
from kubestep.model.errors import KubestepError
from kubestep.model.manifest import Source, read_manifest

resource.setrlimit(resource.RLIMIT_CPU, (15, 15))
if sys.platform == "linux":
    resource.setrlimit(resource.RLIMIT_AS, (400 << 20, 400 << 20))
try:
    read_manifest([Source("Manifest", sys.stdin.buffer.read())], {"Big": "x" * 100_000})
except KubestepError as error:
    print(error)
"""


def doubling(first, step):
    lines = [f"a{n + 1}: &a{n + 1} {step.replace('*', f'*a{n}')}" for n in range(60)]
    return "\n".join([f"{HEAD}a0: &a0 {first}", *lines])


OVERSIZED = {
    "bytes": (lambda: HEAD + "#" * MAX_MANIFEST_BYTES, "limit of 64 MiB"),
    "aliases": (lambda: doubling("[]", "[*, *]"), "once its aliases are expanded"),
    "aliases of long text": (lambda: doubling("x" * 10**6, "[*, *]"), "64 MiB once its aliases"),
    "merges": (lambda: doubling("{k: v}", "{<<: [*, *]}"), "once its aliases are expanded"),
    "substitutions": (lambda: HEAD + "v: " + "${Big}" * 10**5, "64 MiB once Substitutions"),
    "flow nesting": (lambda: HEAD + "v: " + "[" * 10**6, "limit of 200 levels"),
    "block nesting": (lambda: "- " * 10**6, "limit of 200 levels"),
    "JSON nesting": (lambda: '{"a":' * 10**6, "limit of 200 levels"),
    "JSON values": (lambda: "[" + "1," * 10**7 + "1]", "limit of 3,000,000 keys and values"),
}


@pytest.mark.parametrize(("make", "expected"), OVERSIZED.values(), ids=OVERSIZED)
def test_oversized_input_is_refused_in_seconds_under_a_memory_cap(make, expected):
    done = subprocess.run(
        [sys.executable, "-c", CAPPED_READER], input=make(), capture_output=True, text=True
    )
    assert expected in done.stdout, done.stderr


def test_the_size_limit_covers_all_sources_together():
    half = bytes(MAX_MANIFEST_BYTES // 2 + 1)
    with pytest.raises(KubestepError, match=r"^second: .* 64 MiB"):
        read_manifest([Source("first", half), Source("second", half)], {})


def test_the_object_after_the_twenty_thousandth_is_refused():
    manifest = "\n".join(json.dumps(thing(f"a{n}")) for n in range(20_001))
    assert refusal(manifest) == f"Manifest, line 20001: {limits.TOO_MANY_OBJECTS}"


@pytest.mark.parametrize("content", [HEAD + "v: [" + "1, " * 100 + "]", "---\n" * 100 + HEAD])
def test_yaml_values_and_empty_documents_count_towards_a_limit(monkeypatch, content):
    monkeypatch.setattr(limits, "MAX_VALUES", 100)
    assert "keys and values" in refusal(content)


@pytest.mark.parametrize("template", [HEAD + "v: %s", json.dumps(thing())[:-1] + ', "v": %s}'])
def test_two_hundred_levels_are_the_most(template):
    assert len(objects(template % ("[" * 199 + "]" * 199))) == 1
    assert "limit of 200 levels" in refusal(template % ("[" * 200 + "]" * 200))


def test_aliases_and_substitutions_cannot_nest_deeper_either():
    def nested(inner):
        return "[" * 150 + inner + "]" * 150

    assert "200 levels" in refusal(f"{HEAD}a: &a {nested('')}\nb: {nested('*a')}")
    assert "200 levels" in refusal(HEAD + "a: " + nested("'${A:json}'"), A=nested(""))


def test_warnings_are_bounded():
    assert len(read(HEAD + "v:\n" + "- !Ref a\n" * 500).warnings) == limits.MAX_WARNINGS + 1
