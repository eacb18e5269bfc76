cmake_minimum_required(VERSION 3.29)
project(tactus VERSION 0.1.0 LANGUAGES CXX)

option(TACTUS_BUILD_TESTS "Build the test suite and the examples" ${PROJECT_IS_TOP_LEVEL})
option(TACTUS_INSTALL "Make the rules for installing and packaging" ${PROJECT_IS_TOP_LEVEL})
# Even with the precompiled header, an empty file takes 9 seconds to instantiate LibTorch's
# templates, so files are compiled in groups. The linter takes them one by one.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()
set(CMAKE_UNITY_BUILD_BATCH_SIZE 14)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
# The hot loops are vectorised by hand, so -O3 would only add compile time.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

# Designated initialisers leave out the options that keep their defaults.
set(warnings -Wall -Wextra -Wpedantic -Wshadow=local -Wconversion -Wno-sign-conversion
             -Wnon-virtual-dtor -Wno-missing-field-initializers)
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${warnings}>")

include(cmake/Dependencies.cmake)
include(cmake/Layers.cmake)

add_subdirectory(framework)
add_subdirectory(callbacks)
add_subdirectory(algorithms)
add_subdirectory(recipes)
if(TACTUS_INSTALL)
  include(cmake/Install.cmake)
endif()
if(TACTUS_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
