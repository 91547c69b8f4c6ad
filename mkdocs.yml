# `mkdocs build` writes the manual to site/, and fails on a broken link. `mkdocs serve` shows it.
site_name: crosstally
strict: true
use_directory_urls: false
hooks: [docs/site.py]
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            # A docstring may describe several parameters together, or leave some to another function's.
            docstring_options: {warnings: false, warn_unknown_params: false}
            filters: ["!^_"]
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - Start:
      - README.md
      - docs/install.md
      - docs/tutorial.md
      - docs/recipes.md
  - Score:
      - docs/counting.md
      - docs/metrics.md
      - docs/thresholds.md
      - docs/slices.md
      - docs/mistakes.md
      - docs/uncertainty.md
      - docs/comparing.md
  - Files and tables:
      - docs/files.md
      - docs/text.md
      - docs/joins.md
      - docs/tables.md
      - docs/saving.md
  - Training and backends:
      - docs/training.md
      - docs/gpu.md
      - docs/migration.md
      - docs/benchmarking.md
  - Look-up:
      - docs/cli.md
      - docs/api.md
      - docs/support.md
      - docs/limits.md
      - docs/statistics.md
      - docs/performance.md
      - CHANGELOG.md
  - Working on it:
      - CONTRIBUTING.md
      - docs/internals.md
