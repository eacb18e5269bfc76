# Composer with the older PyTorch and transformers that it needs, timm for its LAMB, and TensorBoard.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pytorch=2.6.0=cpu_mkl*
  - torchvision=0.21.0=cpu*
  - numpy=2.2
  - tensorboard=2.20.0
  - setuptools<80
  - pip
  - pip:
      - mosaicml==0.32.1
      - timm==1.0.19
      - transformers==4.51.3
