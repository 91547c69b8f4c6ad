"""MkDocs' hooks. The site has the layout of the repository, so that a link works in both."""

from pathlib import Path

from mkdocs.structure.files import File, Files

import crosstally

ROOT = Path(__file__).parents[1]
PATTERNS = ["*.md", "LICENSE", "docs/*.md", "docs/*.png", "examples/*.py"]
#: Each gets a page that is made from its docstrings.
PUBLIC = [f"crosstally.{name}" for name in crosstally.__all__] + [
    "crosstally.jax",
    "crosstally.metrics",
    "crosstally.torch.all_reduce",
    "crosstally.torchmetrics.ConfusionMetric",
    "crosstally.torchmetrics.SweepMetric",
]


def on_config(config):
    pages = [{name.removeprefix("crosstally."): f"api/{name}.md"} for name in PUBLIC]
    config.nav = [*config.nav, {"API": pages}]


def on_files(files, config):
    of_the_theme = [file for file in files if file.src_dir != config.docs_dir]
    paths = [path.relative_to(ROOT).as_posix() for pattern in PATTERNS for path in ROOT.glob(pattern)]
    own = [File(path, str(ROOT), config.site_dir, config.use_directory_urls) for path in paths]
    generated = [File.generated(config, f"api/{name}.md", content=f"::: {name}\n") for name in PUBLIC]
    return Files([*of_the_theme, *own, *generated])
