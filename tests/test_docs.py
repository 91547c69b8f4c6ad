"""The examples in the README and the manual give the output that they show."""

import doctest
import inspect
import re
import shlex
import shutil

import pytest

import crosstally as ct
from crosstally import metrics
from crosstally._cli import main
from tests.helpers import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def pages_with(language):
    return pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, language)], ids=lambda p: p.name)


@pytest.fixture(autouse=True)
def _examples(folder):
    shutil.copytree(ROOT / "examples", folder / "examples")


@pages_with("pycon")
def test_python_examples(page):
    examples = doctest.DocTestParser().get_doctest("\n".join(blocks(page, "pycon")), {}, page.name, str(page), 0)
    result = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples)
    assert result.attempted
    assert not result.failed


@pages_with("console")
def test_command_examples(page, capsys):
    for block in blocks(page, "console"):
        for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE):
            main(shlex.split(command.rpartition("crosstally ")[2]))
            assert doctest.OutputChecker().check_output(shown, "".join(capsys.readouterr()), doctest.ELLIPSIS), command


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_the_reference_names_everything_public():
    text = (ROOT / "docs/api.md").read_text()
    classes = [value for value in map(vars(ct).get, ct.__all__) if inspect.isclass(value)]
    inherited = {*dir(tuple), *dir(dict), *dir(ValueError)}
    members = {name for cls in classes for name in dir(cls) if not name.startswith("_")} - inherited
    names = {*ct.__all__, *metrics.__all__, *members}
    assert {name for name in names if not re.search(rf"[`.]{name}\b", text)} == set()
