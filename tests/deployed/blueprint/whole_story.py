"""The switch, on a stack of eks-blueprints with the public charts. `make blueprint` runs it."""

import json
import tarfile
from contextlib import closing

import pytest
import yaml

from kubestep_tools.sandbox.sandbox import Sandbox
from tests.charts.repositories import HttpRepository
from tests.charts.test_public_charts import CHARTS, chosen
from tests.deployed.blueprint.synthesis import Blueprint
from tests.deployed.switch_story import SwitchStory

pytestmark = pytest.mark.skipif(not CHARTS.is_dir(), reason="needs the charts in ../shared/charts")


def publish(repository, path):
    """Returns the chart's name and version."""
    with tarfile.open(path) as archive:
        members = [it for it in archive if it.isfile()]
        files = {it.name.partition("/")[2]: archive.extractfile(it).read() for it in members}
    described = yaml.safe_load(files["Chart.yaml"])
    repository.publish(files | {"Chart.yaml": json.dumps(described).encode()})
    return described["name"], described["version"]


@pytest.mark.timeout(3600)
def test_blueprint_is_switched_updated_rolled_back_and_switched_back(tmp_path):
    def synthesize(version):
        return blueprint.synthesize(has_line=version.has_line, image=version.image)

    with closing(HttpRepository()) as repository, Sandbox(cloudformation=True) as local:
        archives = [CHARTS / "{chart}-{version}.tgz".format(**it.values[0]) for it in chosen()]
        versions = dict(publish(repository, it) for it in archives)
        blueprint = Blueprint(tmp_path, repository.url, versions)
        story = SwitchStory(local, "Blueprint", "team-shop", synthesize)
        assert story.play(first_switch_fails=False) == set()
