"""The examples in the README and the manual give the output that they show. `mkdocs build` checks the links."""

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


def blocks(page):
    return re.findall(r"^```(pycon|console)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


PAGES = [page for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))) if blocks(page)]


def run_examples(page, capsys, with_spark=False):
    names = {}
    for language, block in blocks(page):
        if language == "console":
            in_whole_lines = block.replace("\\\n", "")
            for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", in_whole_lines, re.MULTILINE):
                main(shlex.split(command.rpartition("crosstally ")[2]))
                output = "".join(capsys.readouterr())
                assert doctest.OutputChecker().check_output(shown, output, doctest.ELLIPSIS), f"{command}\n{output}"
        elif with_spark or "pyspark" not in block:
            examples = doctest.DocTestParser().get_doctest(block, names, page.name, str(page), 0)
            result = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples, clear_globs=False)
            assert result.attempted
            assert not result.failed
            names = examples.globs


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, folder, capsys):
    shutil.copytree(ROOT / "examples", folder / "examples")
    run_examples(page, capsys)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
def test_the_recipe_for_spark(spark, folder, capsys):
    run_examples(ROOT / "docs" / "recipes.md", capsys, with_spark=True)


def test_the_reference_names_everything_public():
    text = (ROOT / "docs/api.md").read_text()
    classes = [value for value in map(vars(ct).get, ct.__all__) if inspect.isclass(value)]
    inherited = {*dir(tuple), *dir(dict), *dir(ValueError)}
    members = {name for cls in classes for name in dir(cls) if not name.startswith("_")} - inherited
    names = {*ct.__all__, *metrics.__all__, *members}
    assert {name for name in names if not re.search(rf"[`.]{name}\b", text)} == set()
