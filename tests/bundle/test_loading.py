"""A cold function loads only what it will use. `make bench` gives the times."""

import pytest

from kubestep_tools.app import app_root
from tests.bundle.built import of_the_bundle, printed

pytestmark = pytest.mark.xdist_group("bundle")

# What is slow to load, and the steps that may load it before they know that they need it.
SLOW = {
    "asyncio": set(),
    "boto3": set(),
    "jsonschema": set(),
    "kubernetes": {"adopt", "hook", "render"},
    "kubestep.features.addons.driver": set(),
    "kubestep.features.charts.render.renders": {"adopt", "render", "hook", "list_releases"},
    "kubestep.inputs.properties.resources": {"adopt", "begin", "render", "hook", "list_releases"},
    "kubestep.model.readiness.custom": set(),
    "yaml": {"render", "list_releases"},
}

# Each step in a fork, so that what all of them need is loaded once.
LOAD_EACH = """
import gc, importlib, json, os, sys
import aws_xray_sdk.core, botocore.session, pydantic.main
loaded = {}
for step in sys.argv[1:]:
    reading, writing = os.pipe()
    if not os.fork():
        opened = []
        sys.addaudithook(lambda event, it: event == "open" and opened.append(str(it[0])))
        import kubestep.steps
        collections = gc.get_stats()
        importlib.import_module(f"kubestep.steps.{step}")
        found = {
            "modules": list(sys.modules),
            "sources": [name for name in opened if name.endswith(".py")],
            "has_collected": gc.get_stats() != collections,
            "collector": [gc.isenabled(), gc.get_threshold()[0]],
        }
        with open(writing, "w") as pipe:
            json.dump(found, pipe)
        os._exit(0)
    os.close(writing)
    loaded[step] = json.load(open(reading))
print(json.dumps(loaded))
"""
# Each invocation leaves a manifest in a cycle, and says how many earlier ones are still held.
INVOKE_WARM = """
import json, os, weakref
from unittest.mock import Mock
os.environ.update(AWS_XRAY_SDK_ENABLED="false", POWERTOOLS_TRACE_DISABLED="true")
import kubestep.steps
from kubestep.engine.harness.telemetry import observed

held = weakref.WeakSet()

@observed("Test")
def handler(event, context):
    earlier, holder = len(held), Mock()
    holder.itself, holder.manifest = holder, [{"items": []} for _ in range(200_000)]
    held.add(holder)
    return earlier

print(json.dumps([handler({}, Mock()) for _ in range(3)]))
"""


@pytest.fixture(scope="module")
def loaded(code):
    steps = (app_root() / "functions" / "kubestep" / "steps").glob("[a-z]*.py")
    return printed(code, LOAD_EACH, *(path.stem for path in steps))


@pytest.mark.parametrize("module", SLOW)
def test_slow_module_is_loaded_only_by_the_steps_that_always_need_it(loaded, module):
    assert len(loaded) >= 13
    assert {step for step in loaded if module in loaded[step]["modules"]} <= SLOW[module]


def test_no_step_reads_source_files_as_it_loads(loaded):
    assert of_the_bundle(path for it in loaded.values() for path in it["sources"]) == []


def test_garbage_is_collected_after_loading_and_not_during_it(loaded):
    assert [step for step, it in loaded.items() if it["has_collected"]] == []
    assert {tuple(it["collector"]) for it in loaded.values()} == {(True, 100_000)}


def test_warm_function_holds_no_earlier_manifest(code):
    assert printed(code, INVOKE_WARM) == [0, 0, 0]
