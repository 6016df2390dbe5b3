"""The commands that need no AWS account."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from kubestep.model.errors import KubestepError

_SANDBOX_MODULES = ("cryptography", "flask", "moto", "rattler")


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Made if it is missing.")],
) -> None:
    """Write out the provider's SAM app, ready for `sam build`."""
    from kubestep_tools.cli.scaffold import write_app

    written = write_app(folder)
    typer.echo(f"Wrote {len(written)} files to {folder}.")


def demo() -> None:
    """Play a short story of deploys in a local sandbox."""
    with _sandbox_available():
        from kubestep_tools.demo import play

        raise typer.Exit(play())


def sandbox(
    command: Annotated[
        list[str] | None, typer.Argument(metavar="COMMAND", help="A shell if left out.")
    ] = None,
) -> None:
    """Run a command or a shell against a local cluster and AWS."""
    with _sandbox_available():
        from kubestep_tools.sandbox.session import run_command

        raise typer.Exit(run_command(command or []))


@contextmanager
def _sandbox_available() -> Iterator[None]:
    if missing := [name for name in _SANDBOX_MODULES if find_spec(name) is None]:
        raise KubestepError(
            f"The sandbox needs {', '.join(missing)}. Install kubestep again with its sandbox "
            "extra, as in: pip install '.[sandbox]'"
        )
    from kubestep_tools.sandbox.binaries import InstallError
    from kubestep_tools.sandbox.processes import StartupError

    try:
        yield
    except (InstallError, StartupError) as error:
        raise KubestepError(str(error)) from None
