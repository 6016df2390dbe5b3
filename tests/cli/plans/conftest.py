import json
from pathlib import Path

import pytest

from kubestep.inputs.properties.types import MANIFEST_TYPE
from tests.objects import manifest


@pytest.fixture
def resource(cluster, namespace):
    def declare(*objects, type=MANIFEST_TYPE, **properties):
        given = {"ClusterName": cluster, "Namespace": namespace}
        given |= {"Manifest": manifest(*objects)} if objects else {}
        return {"Type": type, "Properties": given | properties}

    return declare


@pytest.fixture
def template():
    def write(name, resources, **sections):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(json.dumps({"Resources": resources, **sections}))
        return name

    return write
