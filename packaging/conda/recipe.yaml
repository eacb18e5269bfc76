# packaging/build supplies the version, the device (cpu or cuda), and the versions of the packages
# below, which are those of environment.yml or environment-cuda.yml.
context:
  version: ${{ env.get("TACTUS_VERSION") }}

package:
  name: tactus
  version: ${{ version }}

source:
  path: ../..

build:
  # The higher number wins, so a machine with a driver gets the build for its GPU.
  number: ${{ 100 if device == "cuda" else 0 }}
  string: ${{ device }}_h${{ hash }}_${{ 100 if device == "cuda" else 0 }}
  script:
    file: build.sh
    env:
      DEVICE: ${{ device }}
      JOBS: ${{ env.get("TACTUS_JOBS") }}
  dynamic_linking:
    # It comes with the driver.
    missing_dso_allowlist: [libcuda.so.1]

requirements:
  build:
    - cmake
    - gxx_linux-64
    - ninja
    - plotly
    - sysroot_linux-64
    - if: device == "cuda"
      then: [cuda-nvcc, cuda-version]
      else: [clangxx_impl_linux-64, llvm-openmp]
  host:
    - _openmp_mutex
    - cli11
    - icu
    - libarchive
    - libarrow
    - libboost-headers
    - libcrc32c
    - libcurl
    - libexif
    - libhwy
    - libjpeg-turbo
    - libparquet
    - libpng
    - libprotobuf
    - libsentencepiece
    - libtorch
    - libutf8proc
    - libzip
    - mpich
    - nlohmann_json
    - openssl
    - pcre2
    - simdutf
    - spdlog
    - tomlplusplus
    - xxhash
    - zlib
    - zstd
    - if: device == "cuda"
      then:
        - cuda-cudart-dev
        - cuda-nvrtc-dev
        - cuda-nvtx-dev
        - cuda-version
        - libcublas-dev
        - libcufft-dev
        - libcurand-dev
        - libcusolver-dev
        - libcusparse-dev
        - nccl
      else: [onednn]
  # Each library above adds itself. These must be the very builds, since the CMake package insists
  # on its LibTorch, and two OpenMP runtimes would fight over the cores.
  run:
    - _openmp_mutex ${{ _openmp_mutex }}
    - libtorch ${{ libtorch }}
    - nlohmann_json ${{ nlohmann_json }}
    - if: device == "cpu"
      then: onednn ${{ onednn }}
  ignore_run_exports:
    # Only their headers are used.
    from_package: [cli11, icu]

tests:
  - package_contents:
      bin: [tactus]
      include: [tactus/train/trainer.h]
      files: [lib/cmake/tactus/tactusConfig.cmake, share/tactus/licenses/plotly/*]
  - script:
      - test "$(tactus --version)" = "tactus ${{ version }}"
      - tactus train bert/tiny --set train.max_duration=10ba --set run.device=cpu

about:
  summary: An event-driven training framework in C++20 on LibTorch
  license: Apache-2.0
  license_file: [LICENSE, NOTICE]
