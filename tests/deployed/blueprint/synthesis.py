"""Synthesizes the blueprint. As a program, it writes the two templates that `make bench` times."""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from scripts.bench.blueprint.template import REPOSITORY, TEMPLATES
from scripts.bench.charts import charts_at
from tests.cdk import npm_package
from tests.cdk.loading import CDK_SETTINGS
from tests.cdk.synthesized import Synthesized
from tests.charts.test_public_charts import CHARTS
from tests.deployed import toolchain

BLUEPRINT = Path(__file__).parent
CONTEXT = {"aws:cdk:bundling-stacks": []}


class Blueprint:
    """The app, installed in a folder. `versions` are those of the charts that it is to have."""

    def __init__(self, folder, repository, versions):
        self._folder, self._repository, self._versions = folder, repository, versions
        self._modules = toolchain.node_modules(BLUEPRINT)
        npm_package.install_into(folder, self._modules)
        shutil.copy(BLUEPRINT / "app.cjs", folder)

    def synthesize(self, *, has_line, image):
        given = {"repository": self._repository, "versions": self._versions}
        given |= {"hasLine": has_line, "image": image}
        settings = {"CDK_OUTDIR": "out", "CDK_CONTEXT_JSON": json.dumps(CONTEXT)}
        env = toolchain.with_node() | CDK_SETTINGS | settings | {"NODE_PATH": str(self._modules)}
        command = [toolchain.node_bin() / "node", "app.cjs", json.dumps(given)]
        toolchain.run(command, cwd=self._folder, env=env)
        template = Synthesized(self._folder / "out", "Blueprint")
        charts = [template.resources[it] for it in template.ids("Custom::AWSCDK-EKS-HelmChart")]
        repositories = [it["Properties"]["Repository"] for it in charts]
        assert repositories == [self._repository] * len(self._versions)
        return template


def main(output):
    if not CHARTS.is_dir():
        return
    versions = {chart.name: chart.version for chart in charts_at(CHARTS)}
    output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        blueprint = Blueprint(Path(folder), REPOSITORY, versions)
        for has_line, name in TEMPLATES.items():
            template = blueprint.synthesize(has_line=has_line, image="example.test/web:1")
            (output / name).write_text(json.dumps({"Resources": template.resources}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
