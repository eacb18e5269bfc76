# The tools of docs/site/build.
channels:
  - conda-forge
dependencies:
  - doxygen=1.18.0
  - lychee=0.23.0
  - mdbook=0.5.2
  - python=3.14
