"""The project installed outside the checkout, from a wheel and from a git URL.

Each environment imports its dependencies from the current one, so that the tests need no network.
If INSTALLED_ENVIRONMENT is the path of a complete installation, that environment is tested instead.
"""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from contextlib import contextmanager
from pathlib import Path

import pytest
import yaml

from tests.support.broker import Broker
from tests.support.daemon import HttpClient, write_config
from tests.support.ports import find_free_port, is_listening, wait_until

ROOT = Path(__file__).parents[1]
PACKAGES = ("svr_online", "simulators")
INSTALLED_ENVIRONMENT = os.environ.get("INSTALLED_ENVIRONMENT")


def run_command(*command, cwd):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


@contextmanager
def start_process(*command, cwd):
    with subprocess.Popen(command, cwd=cwd) as child:
        try:
            yield child
        finally:
            child.kill()


def build_wheel(directory):
    run_command(sys.executable, "-m", "build", "--no-isolation", "--outdir", directory, ROOT, cwd=directory)
    return next(directory.glob("*.whl"))


def create_git_repository(directory):
    """Commit the current working tree to a new repository in `directory`, and return its pip URL."""
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    git = ["git", f"--git-dir={directory / 'source.git'}", f"--work-tree={ROOT}"]
    git += ["-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    for arguments in (["init", "--quiet"], ["add", "."], ["commit", "--message=test"]):
        run_command(*git, *arguments, cwd=ROOT)
    return "git+" + (directory / "source.git").as_uri()


def get_site_packages(environment):
    return next(environment.glob("lib/python*/site-packages"))


def list_files(package):
    paths = (path for path in package.rglob("[!.]*") if path.is_file() and path.suffix != ".pyc")
    return {path.relative_to(package) for path in paths}


@pytest.fixture(
    scope="module", params=None if INSTALLED_ENVIRONMENT else [build_wheel, create_git_repository]
)
def environment(request, tmp_path_factory):
    if INSTALLED_ENVIRONMENT:
        return Path(INSTALLED_ENVIRONMENT)
    pytest.importorskip("hatchling")
    directory = tmp_path_factory.mktemp("installed")
    source = request.param(tmp_path_factory.mktemp("source"))
    venv.create(directory, symlinks=True)
    # Python skips the .pth files of a directory that is added this way, which excludes the editable copy.
    (get_site_packages(directory) / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    options = ["--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed"]
    run_command(directory / "bin/python", "-m", "pip", "install", *options, source, cwd=directory)
    return directory


@pytest.fixture
def program(environment, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    return environment / "bin/svr-online"


@pytest.mark.parametrize("package", PACKAGES)
def test_installed_package_is_complete_and_is_the_imported_copy(environment, package):
    code = f"import sys, {package}; print({package}.__path__[0], *sys.path, sep='\\n')"
    output = run_command(environment / "bin/python", "-Ic", code, cwd="/")
    package_path, *search_path = map(Path, output.splitlines())
    assert package_path == get_site_packages(environment) / package
    assert ROOT not in search_path
    assert list_files(package_path) == list_files(ROOT / package)


def test_replay_writes_a_report(environment, program, tmp_path):
    run_command(program, "simulate", "--days", "3", "--output", "log.csv", cwd=tmp_path)
    options = ["--target", "temperature", "--json", "--report", "report.html"]
    summary = json.loads(run_command(program, "replay", "log.csv", *options, cwd=tmp_path))
    assert summary["samples"] == 3 * 288
    assert summary["horizons"][-1]["mae"] > 0
    stylesheet = get_site_packages(environment) / "svr_online/pages/static/style.css"
    assert stylesheet.read_text() in (tmp_path / "report.html").read_text()


def test_demo_serves_the_live_page(program, tmp_path):
    web = HttpClient(find_free_port())
    with start_process(program, "demo", "--port", str(web.port), cwd=tmp_path) as demo:
        wait_until(lambda: is_listening(web.port) and web.get_metric("forecast_celsius", horizon="60m"))
        status, page = web.get("/")
        assert status == 200
        assert "<html" in page
        demo.terminate()
        assert demo.wait(30) == 0


def test_daemon_forecasts_from_a_broker(program, tmp_path):
    zones = yaml.safe_load((ROOT / "config/simulator.yaml").read_bytes())["zones"]
    web = HttpClient(find_free_port())
    with Broker(tmp_path) as broker:
        config = write_config(tmp_path, broker.port, zones, http={"port": web.port})
        with start_process(program, "run", "--config", config, cwd=tmp_path) as daemon:
            web.wait_until_ready()
            options = ["--start", "2026-03-01", "--days", "1", "--speed", "inf"]
            run_command(program, "simulate", "--config", config, *options, cwd=tmp_path)
            wait_until(lambda: web.get_metric("forecast_celsius", horizon="60m"))
            daemon.terminate()
            assert daemon.wait(30) == 0
