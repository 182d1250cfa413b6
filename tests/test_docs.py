"""The manual's examples run, its links resolve, and its figures match the benchmarks."""

import re
import shlex
from pathlib import Path

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from svr_online.cli import app
from svr_online.config import load_config
from tests.support.zones import simulate_series, write_csv

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
COMMANDS = get_command(app).commands
OFFLINE_COMMANDS = {"simulate", "inspect", "replay", "tune"}


def extract_code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def extract_commands(page):
    """Return the argument list of each svr-online command in the shell blocks of `page`."""
    lines = "".join(extract_code_blocks(page, "sh")).replace("\\\n", "").splitlines()
    matches = (re.match(r"(?:sudo -u \S+ |\.venv/bin/)?svr-online (.*)", line) for line in lines)
    return [shlex.split(match[1], comments=True) for match in matches if match]


def parametrize_pages(predicate):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if predicate(page)], ids=lambda page: page.stem
    )


@parametrize_pages(lambda page: extract_code_blocks(page, "python"))
def test_python_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for block in extract_code_blocks(page, "python"):
        exec(block, {"__name__": "__main__"})
    assert capsys.readouterr().out


@parametrize_pages(extract_commands)
def test_offline_commands_run_and_other_commands_parse(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_csv(tmp_path / "greenhouse.csv", simulate_series(days=2))
    for name, *arguments in extract_commands(page):
        if name in OFFLINE_COMMANDS and "--speed" not in arguments:
            result = CliRunner().invoke(app, [name, *arguments], catch_exceptions=False)
            assert result.exit_code == 0, result.output
        else:
            assert COMMANDS[name].make_context(name, arguments).params


def extract_configurations(page):
    return [block for block in extract_code_blocks(page, "yaml") if re.search("^zones:", block, re.MULTILINE)]


@parametrize_pages(extract_configurations)
def test_configurations_load(page, tmp_path):
    for block in extract_configurations(page):
        (tmp_path / "config.yaml").write_text(block)
        assert load_config(tmp_path / "config.yaml").zones


@parametrize_pages(lambda page: page)
def test_relative_links_and_anchors_resolve(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
            assert anchor in slugs


def test_readme_links_to_every_page():
    assert set(re.findall(r"\(docs/([\w-]+\.md)", PAGES[0].read_text())) == {page.name for page in PAGES[1:]}


def test_every_replay_option_is_documented():
    page = (ROOT / "docs/replay.md").read_text()
    options = {
        option
        for parameter in COMMANDS["replay"].params
        for option in parameter.opts
        if option.startswith("--")
    }
    assert options == set(re.findall(r"`(--[a-z-]+)", page)) - {"--jobs"}


def test_readme_figures_match_benchmarks_page():
    figures = re.findall(r"\*\*([\d.,]+[^*]*)\*\*", PAGES[0].read_text())
    benchmarks = (ROOT / "docs/benchmarks.md").read_text()
    assert figures
    assert [figure for figure in figures if figure not in benchmarks] == []
