channels:
  - conda-forge
dependencies:
  - clang-tools=22.1.0
  # Holds the compiler headers that clang-tidy needs.
  - clang-22=22.1.0
  - python=3.11
  - mypy=2.3.0
  - ruff=0.16.9
  - shellcheck
