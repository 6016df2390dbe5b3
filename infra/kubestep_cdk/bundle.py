"""Builds what the provider's nested stack deploys: its template, the functions and the helm layer.

The zip files come from ready-made packages, so they need no Docker and no compiler. Run as a
script, this writes them all into a folder for the npm package.
"""

import json
import shutil
import sys
from pathlib import Path

from kubestep_tools.app import app_root, bundle, helm_layer

# What `sam package` would do: point the local paths at S3.
PACKAGING = {
    "CodeUri: ../functions": "CodeUri: {Bucket: !Ref AssetBucket, Key: !Ref CodeKey}",
    "ContentUri: ../functions": "ContentUri: {Bucket: !Ref AssetBucket, Key: !Ref HelmKey}",
    "DefinitionUri: ../statemachine/kubestep.asl.json": (
        "DefinitionUri: {Bucket: !Ref AssetBucket, Key: !Ref DefinitionKey}"
    ),
    "DefinitionUri: ../statemachine/drift.asl.json": (
        "DefinitionUri: {Bucket: !Ref AssetBucket, Key: !Ref DriftDefinitionKey}"
    ),
    "DefinitionUri: ../statemachine/checks.asl.json": (
        "DefinitionUri: {Bucket: !Ref AssetBucket, Key: !Ref ChecksDefinitionKey}"
    ),
    "\nParameters:\n": (
        "\nParameters:\n"
        "  AssetBucket: {Type: String}\n"
        "  CodeKey: {Type: String}\n"
        "  HelmKey: {Type: String}\n"
        "  DefinitionKey: {Type: String}\n"
        "  DriftDefinitionKey: {Type: String}\n"
        "  ChecksDefinitionKey: {Type: String}\n"
    ),
}


def packaged_template(root: Path) -> str:
    """The shipped template, taking the places of its code and state machine as parameters."""
    template = (root / "infra" / "template.yaml").read_text("utf-8")
    for local, packaged in PACKAGING.items():
        template = template.replace(local, packaged)
    return template


def export(root: Path, folder: Path) -> None:
    """Fills a new folder with the provider's files, and the asset hashes of the two zip files."""
    archives = {"code": bundle(root / "functions"), "helm": helm_layer(root / "functions")}
    folder.mkdir()
    (folder / "template.yaml").write_bytes(packaged_template(root).encode())
    shutil.copytree(root / "statemachine", folder, dirs_exist_ok=True)
    for source in (root / "infra" / "relay").glob("*.py"):
        shutil.copy(source, folder)
    for name, archive in archives.items():
        shutil.copy(archive, folder / f"{name}.zip")
    hashes = {name: archive.stem for name, archive in archives.items()}
    (folder / "hashes.json").write_text(json.dumps(hashes), "utf-8")


if __name__ == "__main__":
    export(app_root(), Path(sys.argv[1]))
