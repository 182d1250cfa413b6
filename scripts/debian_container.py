"""A Debian system under systemd-nspawn, with local copies of everything that an installation downloads.

The container has only a loopback interface. The host fetches the packages beforehand, with its own apt and
pip configuration, and the container's apt, pip and uv are configured to read those copies.
"""

import io
import json
import os
import platform
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import pexpect

USER = "pi"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "svr-online/check-install"
DOWNLOADS = CACHE / "downloads"
CONSOLE_LOG = CACHE / "console.log"
MOUNTED_DOWNLOADS = "/srv/downloads"
# What Raspberry Pi OS has before the guide begins, and the client that plays a sensor.
BASE_PACKAGES = "apt-utils,ca-certificates,curl,dbus,git,mosquitto-clients,python3,sudo,systemd,systemd-sysv"
REBOOT_EXIT_STATUS = 133  # systemd-nspawn(1)
COMMAND_TIMEOUT_SECONDS = 900
MAX_OUTPUT_LENGTH = 3000  # in an error message


class CheckError(Exception):
    """The container did not behave as expected."""


def run_on_host(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def wait_until[Result](
    condition: Callable[[], Result], description: str, timeout_seconds: int = 90
) -> Result:
    """Poll `condition`, and return its first true result."""
    deadline = time.monotonic() + timeout_seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise CheckError(f"Timed out after {timeout_seconds} s waiting for {description}.")
        time.sleep(1)
    return result


def create_base_image() -> Path:
    """Return the cached root directory of the host's Debian release, from the host's mirror."""
    suite = platform.freedesktop_os_release()["VERSION_CODENAME"]
    if not (image := CACHE / suite).exists():
        query = ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian", f"Codename: {suite}"]
        if not (mirrors := run_on_host(*query).split()):
            raise CheckError(f"apt has no index of Debian {suite}. Run `apt-get update` on a Debian host.")
        CACHE.mkdir(parents=True, exist_ok=True)
        shutil.rmtree(partial := CACHE / "partial", ignore_errors=True)
        run_on_host(
            "debootstrap", "--variant=minbase", f"--include={BASE_PACKAGES}", suite, partial, mirrors[0]
        )
        partial.rename(image)
    return image


def download_debian_packages(image: Path, names: Iterable[str]) -> None:
    """Download `names`, and those of their dependencies that `image` lacks."""
    (DOWNLOADS / "apt/partial").mkdir(parents=True, exist_ok=True)
    options = [f"-oDir::State::status={image}/var/lib/dpkg/status", f"-oDir::Cache::archives={DOWNLOADS}/apt"]
    run_on_host("apt-get", "-qq", "-oDir::Cache::pkgcache=", *options, "install", "--download-only", *names)


def download_wheels(interpreter: str, requirements: Iterable[str]) -> None:
    pip = [sys.executable, "-m", "pip", "--python", interpreter, "--disable-pip-version-check"]
    run_on_host(*pip, "download", "--only-binary=:all:", "--dest", DOWNLOADS / "pip", *requirements)


def omit_external_link(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
    """uv accepts only a self-contained archive."""
    return None if member.linkname.startswith("/") else member


def pack_interpreter() -> None:
    """Offer the running interpreter to uv as a download. It must be relocatable, as uv's and conda's are."""
    major, minor, patch = sys.version_info[:3]
    key = f"cpython-{major}.{minor}.{patch}-linux-{platform.machine()}-gnu"
    if not (archive := DOWNLOADS / f"{key}.tar.gz").exists():
        if sys.base_prefix in ("/usr", "/usr/local"):
            raise CheckError(f"The Python in {sys.base_prefix} is not relocatable. Use one from uv.")
        with tarfile.open(partial := DOWNLOADS / "partial", "w:gz", compresslevel=1) as file:
            file.add(Path(sys.base_prefix).resolve(), "python", filter=omit_external_link)
        partial.rename(archive)
    download = {
        "name": "cpython",
        "arch": {"family": platform.machine(), "variant": None},
        "os": "linux",
        "libc": "gnu",
        "major": major,
        "minor": minor,
        "patch": patch,
        "url": f"file://{MOUNTED_DOWNLOADS}/{archive.name}",
    }
    (DOWNLOADS / "python.json").write_text(json.dumps({key: download}))


class Container:
    """A machine whose root directory is `root`. Commands run in a terminal as `USER`, who may use sudo."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.home = root / "home" / USER

    def write_file(self, path: str, text: str) -> None:
        (host_path := self.root / path.lstrip("/")).parent.mkdir(parents=True, exist_ok=True)
        host_path.write_text(text)

    def provision(self) -> None:
        self.write_file("/etc/hostname", "raspberrypi\n")
        self.write_file("/etc/hosts", "127.0.0.1 localhost raspberrypi\n")
        self.write_file(f"/etc/sudoers.d/{USER}", f"{USER} ALL=(ALL) NOPASSWD: ALL\n")
        self.write_file("/etc/apt/sources.list", "deb [trusted=yes] file:/srv/apt ./\n")
        self.write_file("/etc/apt/apt.conf.d/quiet", 'quiet "1";\nDpkg::Progress-Fancy "0";\n')
        self.write_file("/etc/pip.conf", f"[global]\nno-index = true\nfind-links = {MOUNTED_DOWNLOADS}/pip\n")
        self.write_file("/etc/uv/uv.toml", f'python-downloads-json-url = "{MOUNTED_DOWNLOADS}/python.json"\n')
        shutil.copytree(DOWNLOADS / "apt", self.root / "srv/apt")
        setup = "cd /srv/apt && apt-ftparchive packages . >Packages"
        setup += f" && useradd --create-home --groups adm --key HOME_MODE=0700 {USER}"
        run_on_host(*self._get_nspawn_command(), "--pipe", "sh", "-c", setup)

    def boot(self) -> None:
        with CONSOLE_LOG.open("w") as log:
            command = [*self._get_nspawn_command(), "--console=read-only", "--boot"]
            self._nspawn = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        wait_until(self._find_init, "the container's init process")
        wait_until(lambda: self.succeeds("sudo systemctl is-active multi-user.target"), "the boot")

    def reboot(self) -> None:
        os.kill(self._init_pid, signal.SIGRTMIN + 5)  # systemd(1): start reboot.target
        if (status := self._nspawn.wait(COMMAND_TIMEOUT_SECONDS)) != REBOOT_EXIT_STATUS:
            raise CheckError(f"The reboot ended with status {status}.")
        self.boot()

    def cut_power(self) -> None:
        """Kill every process of the container at once."""
        if self._nspawn.poll() is None and self._find_init():
            os.kill(self._init_pid, signal.SIGKILL)
        self._nspawn.wait()

    def run(self, script: str, answers: Mapping[str, str] | None = None) -> str:
        """Run `script` in bash, and return its output. `answers` maps prompt patterns to replies."""
        status, output = self._run_in_terminal(script, answers or {})
        if status != 0:
            raise CheckError(f"This ended with status {status}:\n{script}\n{output[-MAX_OUTPUT_LENGTH:]}")
        return output

    def succeeds(self, script: str) -> bool:
        return self._run_in_terminal(script, {})[0] == 0

    def _run_in_terminal(self, script: str, answers: Mapping[str, str]) -> tuple[int | None, str]:
        arguments = ["--all", f"--target={self._init_pid}", "setpriv", f"--reuid={USER}", f"--regid={USER}"]
        arguments += ["--init-groups", "--reset-env", "env", "TERM=dumb", "LANG=C.UTF-8", "SYSTEMD_PAGER="]
        arguments += ["bash", "-eo", "pipefail", "-c", f"cd\n{script}"]
        terminal = pexpect.spawn("nsenter", arguments, COMMAND_TIMEOUT_SECONDS, encoding="utf-8")
        terminal.logfile_read = transcript = io.StringIO()
        patterns, lines = [rf"{prompt}[^\n]* $" for prompt in answers], list(answers.values())
        while (index := terminal.expect([*patterns, pexpect.EOF, pexpect.TIMEOUT])) < len(lines):
            terminal.sendline(lines[index])
        terminal.close(force=True)
        return terminal.exitstatus, transcript.getvalue().replace("\r", "").strip()

    def _find_init(self) -> bool:
        if self._nspawn.poll() is not None:
            raise CheckError(f"systemd-nspawn has ended. See {CONSOLE_LOG}.")
        for pid in Path(f"/proc/{self._nspawn.pid}/task/{self._nspawn.pid}/children").read_text().split():
            with suppress(OSError):  # systemd-nspawn also has short-lived children
                if Path(f"/proc/{pid}/comm").read_text() == "systemd\n":
                    self._init_pid = int(pid)
                    return True
        return False

    def _get_nspawn_command(self) -> list[str]:
        options = ["--quiet", "--register=no", "--keep-unit", "--private-network", "--link-journal=no"]
        return ["systemd-nspawn", *options, f"-D{self.root}", f"--bind-ro={DOWNLOADS}:{MOUNTED_DOWNLOADS}"]


@contextmanager
def run_container(image: Path) -> Iterator[Container]:
    """Boot a copy of `image`, and delete it on exit."""
    with tempfile.TemporaryDirectory(dir=CACHE) as directory:
        container = Container(Path(directory) / "raspberrypi")
        run_on_host("cp", "--archive", image, container.root)
        container.provision()
        try:
            container.boot()
            yield container
        except CheckError as error:
            journal = run_on_host("journalctl", f"--root={container.root}", "--lines=30", "--unit=svr-online")
            raise CheckError(f"{error}\nThe service's log ends:\n{journal}") from None
        finally:
            container.cut_power()
