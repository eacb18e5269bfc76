# A project that has its own LibTorch, and builds the engine against it.
cmake_minimum_required(VERSION 3.29)
project(own_libtorch LANGUAGES CXX)

find_package(Torch REQUIRED)

set(TACTUS_ENGINE_ONLY ON)
include(FetchContent)
FetchContent_Declare(tactus SOURCE_DIR ${PROJECT_SOURCE_DIR}/../../.. EXCLUDE_FROM_ALL)
FetchContent_MakeAvailable(tactus)

add_executable(own_libtorch ../../support/engine_only_main.cpp)
target_link_libraries(own_libtorch PRIVATE tactus::engine)
