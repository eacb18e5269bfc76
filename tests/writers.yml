# The programs whose checkpoints Tactus reads. They wrote the files in tests/fixtures/foreign.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pytorch=2.6.0=cpu_mkl*
  - numpy=2.1
  - gxx
  - ninja
  - setuptools<80
  - pip
  - pip:
      - deepspeed==0.17.6
      - tensorflow-cpu==2.19.1
      - transformers==4.51.3
