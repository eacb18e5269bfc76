# The peers for images. conda-forge has no torchvision for the PyTorch of peers.yml.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pytorch=2.13.0=cpu_mkl*
  - torchvision=0.28.0=cpu*
  - transformers=5.9.0
  - lightning
  - pillow
  - pyarrow
  - scikit-learn
  - pip
  - pip:
      - peft==0.22.0
