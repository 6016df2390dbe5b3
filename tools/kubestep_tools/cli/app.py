"""Puts the commands together, and turns whatever ends one into a message and an exit status.

Commands import what they need only when they run: boto3 or rich alone would use up the time that
`--help` may take.
"""

import typer

from kubestep.model.errors import KubestepError
from kubestep_tools.cli import local_commands

# Help is plain text because rich takes longer to load than everything else together.
app = typer.Typer(
    help="Deploy Kubernetes manifests and EKS add-ons as one transaction.",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(local_commands.init)
app.command()(local_commands.demo)
app.command(context_settings={"allow_interspersed_args": False})(local_commands.sandbox)


def run(arguments: list[str]) -> int:
    try:
        typer.main.get_command(app).main(arguments, prog_name="kubestep")
    except SystemExit as ending:
        return int(ending.code or 0)
    except KubestepError as error:
        typer.echo(f"Error: {error}", err=True)
        return 2
    return 0
