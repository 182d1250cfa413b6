"""The Makefile and the installer, with stubs for the programs that need the network or root."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PYTHON_VERSION = (ROOT / ".python-version").read_text().strip()

# Like the real script, this stub replaces the environment. Its programs log their own invocations.
CREATE_ENVIRONMENT = """
rm -rf "$1" && mkdir -p "$1/bin"
for name in pip python svr-online; do cp "$STUBS/$name" "$1/bin"; done
"""


class Sandbox:
    """A clone and a root file system in `directory`, with stubs first on PATH."""

    def __init__(self, directory):
        self.clone, self.root, self.stubs = directory / "clone", directory / "root", directory / "stubs"
        self.prefix = self.root / "opt/svr-online"
        self.config = self.root / "var/lib/svr-online/config.yaml"
        self._log = directory / "invocations"
        for name in ("scripts", "deploy/systemd"):
            shutil.copytree(ROOT / name, self.clone / name)
        for name in ("Makefile", ".python-version", "pyproject.toml"):
            shutil.copy(ROOT / name, self.clone)
        for path in (self.stubs, self.root / "usr/local/bin", self.config.parent):
            path.mkdir(parents=True)
        installer = self.clone / "deploy/systemd/install"
        script = installer.read_text()
        for path in ("/opt/", "/var/lib/", "/usr/local/", "/etc/"):
            script = script.replace(path, f"{self.root}{path}")
        installer.write_text(script)
        for name in ("install", "pip", "python", "svr-online", "systemctl", "useradd"):
            self.write_stub(name)
        self.write_stub("getconf", "echo 64")
        self.write_stub("id", "echo 0")
        self.write_stub("runuser", 'shift 3; "$@"')
        self.write_stub("create-environment", CREATE_ENVIRONMENT, self.clone / "scripts")

    def write_stub(self, name, body="", directory=None):
        path = (directory or self.stubs) / name
        path.write_text(f'#!/bin/sh\necho "{name} $*" >>"{self._log}"\n{body}\n')
        path.chmod(0o755)

    def run_command(self, *command):
        self._log.write_text("")
        variables = {"PATH": f"{self.stubs}:{os.defpath}", "STUBS": self.stubs}
        return subprocess.run(command, cwd=self.clone, env=variables, capture_output=True, text=True)

    def run_installer(self):
        return self.run_command("deploy/systemd/install")

    @property
    def invocations(self):
        """The command lines of the stubs that the last command ran."""
        return self._log.read_text().splitlines()

    @property
    def program(self):
        return (self.root / "usr/local/bin/svr-online").resolve(strict=True)


@pytest.fixture
def sandbox(tmp_path):
    return Sandbox(tmp_path.resolve())


@pytest.mark.parametrize(("name", "output", "expected"), [("getconf", 32, "32-bit"), ("id", 1000, "sudo")])
def test_installer_rejects_a_32_bit_system_and_an_unprivileged_user(sandbox, name, output, expected):
    sandbox.write_stub(name, f"echo {output}")
    result = sandbox.run_installer()
    assert result.returncode == 1
    assert expected in result.stderr
    assert not sandbox.prefix.exists()


def test_first_installation_does_not_start_the_service(sandbox):
    sandbox.write_stub("systemctl", '[ "$2" != is-active ]')
    result = sandbox.run_installer()
    assert result.returncode == 0
    assert "svr-online init" in result.stdout
    assert "systemctl restart svr-online" not in sandbox.invocations
    assert sandbox.program == (sandbox.prefix / "bin/svr-online").resolve()


def test_upgrade_removes_the_previous_environment_after_the_restart(sandbox):
    sandbox.run_installer()
    previous_program = sandbox.program
    sandbox.write_stub("systemctl", f'[ -e "{previous_program}" ]')
    assert sandbox.run_installer().returncode == 0
    assert "systemctl restart svr-online" in sandbox.invocations
    assert list(sandbox.prefix.glob("environment-*")) == [sandbox.program.parents[1]]
    assert not previous_program.exists()


def test_upgrade_from_0_2_0_replaces_its_environment_and_keeps_the_configuration(sandbox):
    for name in ("bin/svr-online", "bin/python3", "lib/python3.11/site-packages", "pyvenv.cfg"):
        (sandbox.prefix / name).parent.mkdir(parents=True, exist_ok=True)
        (sandbox.prefix / name).touch()
    sandbox.config.write_text("zones: {}")
    assert sandbox.run_installer().returncode == 0
    assert {path.name for path in sandbox.prefix.iterdir()} == {
        "bin",
        "python",
        sandbox.program.parents[1].name,
    }
    assert [path.resolve() for path in sandbox.prefix.glob("bin/*")] == [sandbox.program]
    assert f"svr-online check --config {sandbox.config}" in sandbox.invocations
    assert sandbox.config.read_text() == "zones: {}"


@pytest.mark.parametrize("failing_program", ["pip", "svr-online"])
def test_failed_upgrade_leaves_the_service_unchanged(sandbox, failing_program):
    sandbox.run_installer()
    previous_program = sandbox.program
    sandbox.write_stub(failing_program, "exit 1")
    assert sandbox.run_installer().returncode == 1
    assert sandbox.program == previous_program
    assert list(sandbox.prefix.glob("environment-*")) == [previous_program.parents[1]]
    assert not any(line.startswith("systemctl") for line in sandbox.invocations)


@pytest.mark.skipif(not shutil.which("make", path=os.defpath), reason="make is not installed")
def test_make_replaces_an_environment_of_another_python_version_once(sandbox):
    (sandbox.clone / ".venv").mkdir()
    (sandbox.clone / ".venv/installed").touch()
    for expected in (["create-environment", "pip", "svr-online"], ["svr-online"]):
        assert sandbox.run_command("make", "demo").returncode == 0
        assert [line.split()[0] for line in sandbox.invocations] == expected


@pytest.mark.parametrize(
    ("python_stub", "expected"),
    [("exit 1", "python3-venv"), ('mkdir bin; cp "$STUBS/pip" "$STUBS/uv" bin', f"Python {PYTHON_VERSION}")],
)
def test_environment_script_names_the_missing_prerequisite(sandbox, python_stub, expected):
    sandbox.write_stub("python3", python_stub)
    sandbox.write_stub("uv", "exit 2")
    result = sandbox.run_command(ROOT / "scripts/create-environment", ".venv")
    assert result.returncode == 1
    (error_message,) = result.stderr.splitlines()
    assert error_message.startswith("Install")
    assert expected in error_message


def test_container_and_package_use_the_pinned_python_version():
    base_images = re.findall(r"^FROM (\S+)", (ROOT / "deploy/Dockerfile").read_text(), re.MULTILINE)
    assert set(base_images) == {f"python:{PYTHON_VERSION}-slim"}
    assert f'requires-python = ">={PYTHON_VERSION}"' in (ROOT / "pyproject.toml").read_text()
