#!/usr/bin/env bash
set -euo pipefail

# conda's flags tune for other processors, and the package should be the build that is tested.
unset CFLAGS CPPFLAGS CXXFLAGS LDFLAGS CMAKE_PREFIX_PATH
if [[ $DEVICE == cuda ]]; then
  export CUDACXX=$BUILD_PREFIX/bin/nvcc CUDAHOSTCXX=$CXX CUDA_PATH=$PREFIX/targets/x86_64-linux
  # nvcc knows only the headers beside itself, and those of CUDA's libraries are in the other prefix.
  export CPLUS_INCLUDE_PATH=$CUDA_PATH/include
else
  CXX=$BUILD_PREFIX/bin/x86_64-conda-linux-gnu-clang++
fi
plotly=("$BUILD_PREFIX"/lib/python*/site-packages/plotly/package_data/plotly.min.js)

cmake -S . -B build -G Ninja -DCMAKE_BUILD_TYPE=Release -DTACTUS_BUILD_TESTS=OFF \
  "-DCMAKE_PREFIX_PATH=$PREFIX" "-DCMAKE_INSTALL_PREFIX=$PREFIX" "-DPLOTLY_JS=${plotly[0]}" \
  -DCMAKE_{EXE,MODULE,SHARED}"_LINKER_FLAGS=-L$PREFIX/lib -Wl,-rpath-link,$PREFIX/lib"
cmake --build build --parallel "$JOBS"
cmake --install build --strip
python -B packaging/notices.py "$PREFIX/share/tactus/licenses" "$PREFIX" "$BUILD_PREFIX"
