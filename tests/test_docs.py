"""The examples in the README and the manual give the output that they show. `mkdocs build` checks the links."""

import doctest
import inspect
import re
import shlex
import shutil
from contextlib import suppress

import pytest

import crosstally as ct
from crosstally import metrics
from crosstally._cli import main
from docs import reference
from tests.helpers import ROOT
from tests.optional import check_can_plot

PAGES = [ROOT / "README.md", *reference.PAGES]
IGNORE_SPARK = pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")


def blocks(text):
    return re.findall(r"^```(pycon|console)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def sections(page):
    """A reader may open any section, so each must run alone. Only the tutorial is read from its start."""
    text = page.read_text(encoding="utf-8")
    parts = [text] if page.stem == "tutorial" else re.split(r"^(?=## )", text, flags=re.MULTILINE)
    for part in filter(blocks, parts):
        title = part.partition("\n")[0].lstrip("# ")
        marks = [pytest.mark.slow, IGNORE_SPARK] if "pyspark" in part else []
        yield pytest.param(part, id=f"{page.stem}: {title}", marks=marks)


def check_commands(block, capsys):
    in_whole_lines = block.replace("\\\n", "")
    for command, shown in re.findall(r"^\$ crosstally (.*)\n((?:(?!\$ ).*\n)*)", in_whole_lines, re.MULTILINE):
        arguments = shlex.split(command)
        check_can_plot(arguments)
        # argparse exits after --version.
        with suppress(SystemExit):
            main(arguments)
        output = "".join(capsys.readouterr())
        assert doctest.OutputChecker().check_output(shown, output, doctest.ELLIPSIS), f"{command}\n{output}"
        assert "crosstally: error" in shown or "error:" not in output, output


def check_python(block, names):
    examples = doctest.DocTestParser().get_doctest(block, {}, "the manual", None, 0)
    examples.globs = names
    try:
        assert doctest.DebugRunner(optionflags=doctest.ELLIPSIS).run(examples, clear_globs=False).attempted
    except doctest.DocTestFailure as failure:
        pytest.fail(f"{failure.example.source}gave\n{failure.got}")
    except doctest.UnexpectedException as failure:
        raise failure.exc_info[1] from failure.exc_info[1].__context__


@pytest.mark.parametrize("section", [section for page in PAGES for section in sections(page)])
def test_the_examples_of_a_section_run_alone(section, folder, capsys, request):
    shutil.copytree(ROOT / "examples", folder / "examples")
    if "pyspark" in section:
        request.getfixturevalue("spark")
    names = {}
    for language, block in blocks(section):
        if language == "console":
            check_commands(block, capsys)
        else:
            check_python(block, names)


@pytest.mark.parametrize("name", reference.TABLES)
def test_a_generated_table_is_up_to_date(name):
    """To write them again: ``python -m docs.reference``"""
    places = [place for page in PAGES for place in reference.PLACE.finditer(page.read_text(encoding="utf-8"))]
    assert [place[3] for place in places if place[2] == name] == [reference.generated(name)]


def test_the_reference_names_everything_public():
    text = "".join((ROOT / "docs" / page).read_text(encoding="utf-8") for page in ("api.md", "metrics.md"))
    classes = [getattr(ct, name) for name in ct.__all__ if inspect.isclass(getattr(ct, name))]
    inherited = {*dir(tuple), *dir(dict), *dir(ValueError)}
    members = {name for cls in classes for name in dir(cls) if not name.startswith("_")} - inherited
    names = {*ct.__all__, *metrics.__all__, *members}
    assert {name for name in names if not re.search(rf"[`.]{name}\b", text)} == set()
