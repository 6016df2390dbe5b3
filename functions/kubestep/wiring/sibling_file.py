"""Reads the file that tells a plan what the other resources of its stack will bring.

Only Begin may read the user's files, so it copies this one to where Diff can.
"""

from kubestep.engine.requests.files import download
from kubestep.features.plans.siblings import Siblings
from kubestep.inputs.manifest import MAX_MANIFEST_BYTES
from kubestep.inputs.properties.resources import parse_properties
from kubestep.inputs.properties.types import MANIFEST_TYPE
from kubestep.model.errors import KubestepError
from kubestep.store.bucket import RunKeys, Store


def stored_siblings(address: str, store: Store, keys: RunKeys) -> str:
    """Stores the siblings at this s3:// address for the run, and returns their key."""
    try:
        parsed = parse_properties(MANIFEST_TYPE, {"ClusterName": "any", "ManifestS3Uri": address})
    except KubestepError:
        raise KubestepError('"siblings" must name a file as s3://bucket/key.') from None
    too_large = f"it passes the limit of {MAX_MANIFEST_BYTES >> 20} MiB."
    content = download(parsed.manifest_s3_uris[0], MAX_MANIFEST_BYTES, too_large)
    store.write(key := f"{keys.work}siblings.json.gz", Siblings.parse(content))
    return key
