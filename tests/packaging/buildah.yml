channels:
  - conda-forge
dependencies:
  - buildah=1.43.0
  - netavark=1.17.2
