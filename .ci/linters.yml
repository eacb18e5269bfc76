channels:
  - conda-forge
dependencies:
  - clang-tools=22.1.0
  # Precompiles the libraries' headers, and holds the compiler's own, for clang-tidy.
  - clang-22=22.1.0
  - python=3.11
  - mypy=2.3.0
  - ruff=0.16.9
  - shellcheck
