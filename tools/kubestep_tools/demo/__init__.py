"""`kubestep demo`: a short story of deploys, each checked against the sandbox's cluster."""

import time

from kubestep_tools.cli.results import show_error
from kubestep_tools.cli.screen import Screen, output
from kubestep_tools.demo.stage import Stage, SurpriseError
from kubestep_tools.demo.story import Story
from kubestep_tools.sandbox.sandbox import Sandbox


def play(screen: Screen | None = None) -> int:
    """Returns the exit status: 1 if anything turned out otherwise than the story says."""
    screen, start = screen or output(), time.monotonic()
    screen.prose("Starting a real Kubernetes control plane, and AWS's emulators, on 127.0.0.1.")
    with Sandbox() as sandbox:
        stage = Stage(sandbox, screen)
        try:
            Story(stage).tell()
        except SurpriseError as error:
            show_error(screen, str(error))
            return 1
    screen.line()
    took = time.monotonic() - start
    screen.line((f"All {stage.checks} checks held, in {took:.0f} s.", "bold green"))
    screen.line("To try manifests of your own: ", ("kubestep sandbox", "bold"))
    return 0
