channels:
  - conda-forge
dependencies:
  - buildah=1.43.0
