"""The wheel, installed alone in a new environment and run in an empty folder."""

import shutil
import sys

import pytest
from uv import find_uv_bin

from kubestep_tools.app import app_root
from tests.deployed import toolchain
from tests.deployed.toolchain import run, without_aws

pytestmark = pytest.mark.xdist_group("wheel")


@pytest.fixture(scope="module")
def kubestep(tmp_path_factory):
    folder, uv = tmp_path_factory.mktemp("wheel"), find_uv_bin()
    building = ["--python", sys.executable, "--no-build-isolation", "--out-dir", folder]
    # By way of the sdist, so that a file missing from either shows.
    run([uv, "build", *building, app_root()])
    (wheel,) = folder.glob("*.whl")
    run([uv, "venv", "--python", sys.executable, folder / "venv"])
    pins = ["--constraints", app_root() / "requirements-dev.txt", "--compile-bytecode"]
    run([uv, "pip", "install", "--python", folder / "venv", *pins, f"{wheel}[sandbox]"])
    yield folder / "venv" / "bin" / "kubestep"
    shutil.rmtree(folder)


def test_demo_tells_its_whole_story(kubestep, tmp_path):
    shown = run([kubestep, "demo"], cwd=tmp_path, env=without_aws())

    assert "! replaced   StorageClass/fast" in shown
    assert "> Restore > Diff > Order > Apply > Verify > Prune > Finish" in shown
    assert "+ created    Addon/coredns" in shown
    assert "All 9 checks held" in shown
    assert list(tmp_path.iterdir()) == []


def test_init_writes_an_app_that_sam_builds(kubestep, tmp_path):
    run([kubestep, "init", "provider"], cwd=tmp_path, env=without_aws())
    toolchain.sam("build", cwd=tmp_path / "provider")

    built = tmp_path / "provider" / ".aws-sam" / "build"
    code = next(built.glob("*/kubestep/steps/diff.py")).parents[2]
    importing = "import kubestep.steps.diff, kubestep.drivers.kubernetes.driver"
    run([toolchain.python_bin() / "python3.13", "-S", "-c", importing], cwd=code, env=without_aws())
    shutil.rmtree(built)
