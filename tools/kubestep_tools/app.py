"""Finds the SAM app (in the checkout, else inside the wheel) and the user's cache."""

import os
from pathlib import Path


def app_root() -> Path:
    """The folder that holds `infra/`, `functions/`, `statemachine/` and `examples/`."""
    package = Path(__file__).resolve().parent
    checkout = package.parents[1]
    return checkout if (checkout / "infra" / "template.yaml").is_file() else package / "sam_app"


def cache_folder() -> Path:
    if chosen := os.environ.get("KUBESTEP_CACHE"):
        return Path(chosen).expanduser().absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "kubestep"
