channels:
  - conda-forge
dependencies:
  # That of environment.yml's Clang, whose precompiled headers it reads.
  - clang-tools=22.1.0
  - python=3.11
  - mypy=2.3.0
  - ruff=0.16.9
  - shellcheck
