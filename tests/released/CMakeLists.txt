# A project of its own, which `check` builds against an installed Tactus.
cmake_minimum_required(VERSION 3.29)
project(released LANGUAGES CXX)

# The examples would otherwise choose an optimised build, which is slow to compile.
set(CMAKE_BUILD_TYPE None)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
find_package(tactus REQUIRED)

add_subdirectory(ff2a397/recipes/custom_callback)
add_subdirectory(ff2a397/recipes/plain_module)
foreach(page events extending)
  add_executable(${page} ff2a397/docs/${page}.cpp)
  target_link_libraries(${page} PRIVATE tactus::tactus)
endforeach()
