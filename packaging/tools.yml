# What makes the packages.
channels:
  - conda-forge
dependencies:
  - patchelf=0.19.2
  - pigz
  - python=3.11
  - rattler-build=0.63.0
