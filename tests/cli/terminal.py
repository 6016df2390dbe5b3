"""Runs the command as a process of its own, at a pseudo-terminal of 80 columns."""

import os
import re
import select
import subprocess
import sys
import termios
import time

_PATIENCE = 120
_CONTROL = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
# Ctrl-C and /dev/tty need it to be the controlling terminal, and a background job ignores SIGINT.
_AT_THE_TERMINAL = """
import fcntl, signal, termios
fcntl.ioctl(2, termios.TIOCSCTTY, 0)
signal.signal(signal.SIGINT, signal.default_int_handler)
from kubestep_tools.cli import main
main()
"""


class Terminal:
    def __init__(self, arguments, piped=None, kind="xterm-256color"):
        self._ours, theirs = os.openpty()
        termios.tcsetwinsize(theirs, (40, 80))
        self._process = subprocess.Popen(
            [sys.executable, "-c", _AT_THE_TERMINAL, *arguments],
            stdin=theirs if piped is None else subprocess.PIPE,
            stdout=theirs,
            stderr=theirs,
            env=os.environ | {"TERM": kind, "PYTHONUTF8": "1"},
            start_new_session=True,
        )
        os.close(theirs)
        self._received = b""
        if piped is not None:
            with self._process.stdin as pipe:
                pipe.write(piped.encode())

    @property
    def raw(self):
        return self._received.decode(errors="replace")

    @property
    def text(self):
        return _CONTROL.sub("", self.raw).replace("\r\n", "\n")

    def type(self, keys):
        os.write(self._ours, keys.encode())

    def expect(self, text):
        deadline = time.monotonic() + _PATIENCE
        while text not in self.text:
            assert self._read(deadline), f"It ended without {text!r}:\n{self.text[-3000:]}"

    def wait(self):
        deadline = time.monotonic() + _PATIENCE
        while self._read(deadline):
            pass
        return self._process.wait()

    def close(self):
        self._process.kill()
        self._process.wait()
        os.close(self._ours)

    def _read(self, deadline):
        ready = select.select([self._ours], [], [], max(deadline - time.monotonic(), 0))[0]
        assert ready, f"It is stuck at:\n{self.text[-3000:]}"
        try:
            data = os.read(self._ours, 65536)
        except OSError:  # How Linux says that the other side has closed.
            return False
        self._received += data
        return bool(data)
