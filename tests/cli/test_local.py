import os
import subprocess
import sys
from unittest.mock import Mock

import pytest
import typer

from kubestep_tools.app import app_root
from kubestep_tools.cli import main
from kubestep_tools.cli.app import app
from kubestep_tools.sandbox import session

COMMAND = [sys.executable, "-c", "from kubestep_tools.cli import main; main()"]


def files_in(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def test_init_writes_the_whole_app_and_may_be_repeated(kubestep, tmp_path):
    assert "sam build" in kubestep("init", "provider").out

    written = files_in(tmp_path / "provider")
    code = files_in(app_root() / "functions")
    needed = {f"functions/{name}" for name in code if not name.endswith((".pyc", "py.typed"))}
    needed |= {"samconfig.toml", "infra/template.yaml"}
    needed |= {"statemachine/kubestep.asl.json", "statemachine/drift.asl.json"}
    needed |= {"statemachine/checks.asl.json"}
    assert written.keys() == needed
    assert written["infra/template.yaml"] == (app_root() / "infra/template.yaml").read_bytes()
    assert kubestep("init", "provider", "--json").json["written"] == []


@pytest.mark.parametrize("name", ["samconfig.toml", "functions"])
def test_init_writes_nothing_where_a_users_file_is_in_the_way(kubestep, tmp_path, name):
    (tmp_path / name).write_text("mine")

    result = kubestep("init", ".")

    assert result.status == 2
    assert name in result.err
    assert files_in(tmp_path) == {name: b"mine"}


def test_init_with_an_unset_variable_writes_nothing(kubestep, tmp_path):
    assert (kubestep("init", "").status, files_in(tmp_path)) == (2, {})


def test_ctrl_c_outside_a_command_is_no_traceback(monkeypatch):
    monkeypatch.setattr("kubestep_tools.cli.app.run", Mock(side_effect=KeyboardInterrupt))

    with pytest.raises(SystemExit, match="130"):
        main()


@pytest.mark.parametrize(
    ("redirection", "status", "said"),
    [("<&- >&-", 0, ""), (">/dev/full", 2, "Error: Cannot write the output: No space left")],
)
def test_a_closed_or_full_output_is_no_traceback(redirection, status, said):
    command = ["sh", "-c", f'"$@" {redirection}', "sh", *COMMAND, "init", "app"]

    ran = subprocess.run(command, capture_output=True, text=True)

    assert (ran.returncode, ran.stderr.removesuffix(" on device.\n")) == (status, said)


def test_help_loads_nothing_slow():
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    ran = subprocess.run([*COMMAND, "--help"], env=environment, capture_output=True, text=True)

    loaded = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"boto3", "botocore", "pydantic", "rich", "yaml"}


@pytest.mark.parametrize("command", sorted(typer.main.get_command(app).commands))
def test_each_command_and_flag_has_help_and_is_in_the_manual(kubestep, command):
    shown = kubestep(command, "--help")
    manual = (app_root() / "docs/cli.md").read_text()

    assert shown.status == 0
    assert max(map(len, shown.out.splitlines())) <= 80
    assert f"kubestep {command}" in manual
    flags = {word.strip(",.") for word in shown.out.split() if word.startswith("--")}
    assert not [flag for flag in flags if not flag.startswith("--no-") and flag not in manual]


def test_a_reader_that_leaves_is_not_taken_for_changes():
    reading, writing = os.pipe()
    os.close(reading)
    ran = subprocess.run([*COMMAND, "init", "app"], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)

    assert (ran.returncode, ran.stderr) == (141, b"")


@pytest.mark.parametrize("separator", [[], ["--"]])
def test_sandbox_passes_on_the_commands_own_flags_and_status(kubestep, monkeypatch, separator):
    """The session itself has its own tests, which start one."""
    commands = []
    monkeypatch.setattr(session, "run_command", lambda argv, **_: commands.append(argv) or 7)

    result = kubestep("sandbox", *separator, "kubectl", "--help", "--", "x")

    assert (result.status, commands) == (7, [["kubectl", "--help", "--", "x"]])
