# Everything that builds Tactus. ./run installs it outside the checkout.
channels:
  - conda-forge
dependencies:
  - libtorch=2.14.1=cpu_mkl*
  - onednn=3.13.4=omp*
  # Makes libgomp a link to LLVM's OpenMP, so LibTorch, oneDNN and Tactus share one thread pool.
  - _openmp_mutex=4.5=*_llvm
  # Clang compiles, against the C++ library of GCC. .ci/linters.yml has the same version.
  - clangxx_impl_linux-64=22.1.0
  - gxx_linux-64=14.4.0
  - sysroot_linux-64=2.28
  # The bundled recipe trains on this version's manual.
  - cmake=4.4.4
  - ninja=1.13.2
  - ccache=4.14
  - mold=2.40.4
  - catch2=3.16.0
  - cli11=2.7.2
  # LibTorch and Arrow decide the versions of these two.
  - icu
  - libprotobuf
  # The other build links to LZO, whose GPL would extend to the archive of Tactus.
  - libarchive=3.8.7=lgpl*
  - libarrow=25.0.0=*cpu
  - libboost-headers=1.91.0
  - libcrc32c=1.1.2
  # It brings OpenSSL.
  - libcurl=8.23.0
  - libexif=0.6.26
  - libhwy=1.4.0
  - libjpeg-turbo=3.2.0
  - libparquet=25.0.0=*cpu
  - libpng=1.6.59
  - libsentencepiece=0.2.1
  - libutf8proc=2.11.3
  - libzip=1.12.1
  - mpich=4.3.2=h*
  - nlohmann_json=3.12.0
  - pcre2=10.47
  - simdutf=8.2.0
  - spdlog=1.17.0
  - tomlplusplus=3.3.0
  - xxhash=0.8.3
  - zlib=1.3.2
  - zstd=1.5.7
