# The Python programs that Tactus is compared with. The test suite does not need them.
channels:
  - conda-forge
dependencies:
  - python=3.13
  - pytorch=2.14.1=cpu_mkl*
  - transformers=5.9.0
  - tokenizers=0.22.2
  - accelerate
  - datasets
  - lightning
  - pyarrow
  - scikit-learn
  - scipy
  - pip
  - pip:
      - lm-eval==0.4.13
      - onnx==1.24.0
      - onnxruntime==1.32.0
      - peft==0.22.0
      - protobuf==6.33.0
      - sentence-transformers==6.3.0
      - sentencepiece==0.2.1
      - seqeval==1.2.2
      - trl==1.21.0
