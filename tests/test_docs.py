"""The manual's examples run, its links lead somewhere, and it names every public call."""

import re
import shlex
from pathlib import Path

import pytest

import foldwise as fw
from foldwise.cli import app

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for number, block in enumerate(blocks(page, "python"), start=1):
        exec(compile(block, f"{page.name}, example {number}", "exec"), names)


def commands(page):
    """Each ``foldwise`` command on a page, without its comment or redirection."""
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    words = (shlex.split(line.partition(" > ")[0], comments=True) for line in lines)
    return [line[1:] for line in words if line[:1] == ["foldwise"]]


@pytest.mark.parametrize("page", [p for p in PAGES if commands(p)], ids=lambda p: p.name)
def test_the_commands_run(page, sp500, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("spx.csv", "prices.csv"):
        sp500.to_csv(name)
    sp500.pct_change().rename("strategy")[-900:].to_csv("returns.csv")
    Path("gate.toml").write_text("".join(blocks(page, "toml")), encoding="utf-8")
    for words in commands(page):
        if words[0] in ("serve", "study") or "--scheduler" in words:
            # These never end, take minutes or need a cluster, and have tests of their own.
            assert app.application().parse_args(words)[0].__name__ == words[0]
        else:
            assert app.main(words) == (1 if "gate.toml" in words else 0)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.S)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_reference_names_every_public_call():
    reference = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
    assert [name for name in fw.__all__ if not re.search(rf"`(fw\.)?{name}\b", reference)] == []
    assert all(getattr(fw, name).__doc__ for name in fw.__all__)
