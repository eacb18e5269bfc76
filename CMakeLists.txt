cmake_minimum_required(VERSION 3.29)
project(tactus VERSION 0.1.0 LANGUAGES CXX)

option(TACTUS_BUILD_TESTS "Build the test suite and the examples" ${PROJECT_IS_TOP_LEVEL})
option(TACTUS_INSTALL "Make the rules for installing and packaging" ${PROJECT_IS_TOP_LEVEL})

include(cmake/Compiler.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Layers.cmake)

add_subdirectory(framework)
if(TACTUS_INSTALL)
  include(cmake/Install.cmake)
endif()
if(TACTUS_BUILD_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()
