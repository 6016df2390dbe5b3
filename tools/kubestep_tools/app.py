"""Finds the SAM app: the checkout where there is one, else the copy inside the wheel."""

from pathlib import Path


def app_root() -> Path:
    """The folder that holds `infra/`, `functions/`, `statemachine/` and `examples/`."""
    package = Path(__file__).resolve().parent
    checkout = package.parents[1]
    return checkout if (checkout / "infra" / "template.yaml").is_file() else package / "sam_app"
