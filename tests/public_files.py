"""Other projects' manifests, which lie beside the repository and are no part of it."""

from pathlib import Path

import pytest

CORPUS = Path(__file__).parents[2] / "shared" / "corpus"

needs_corpus = pytest.mark.skipif(
    not CORPUS.is_dir(), reason="needs the public manifests in ../shared/corpus"
)
