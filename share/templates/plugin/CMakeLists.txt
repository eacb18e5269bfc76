cmake_minimum_required(VERSION 3.29)
project(my_plugin_plugin LANGUAGES CXX)

# There are no C++ modules to scan for, which Clang needs another tool to do.
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

set(TACTUS_GIT_URL "" CACHE STRING "Build Tactus from this repository, and not an installed one")
set(TACTUS_GIT_TAG main CACHE STRING "The branch, tag or commit to build")
if(TACTUS_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(tactus GIT_REPOSITORY ${TACTUS_GIT_URL} GIT_TAG ${TACTUS_GIT_TAG}
                       EXCLUDE_FROM_ALL)
  FetchContent_MakeAvailable(tactus)
  set(program $<TARGET_FILE:tactus>)
else()
  find_package(tactus 0.2 REQUIRED)
  cmake_path(SET program NORMALIZE ${tactus_DIR}/../../../bin/tactus)
endif()

add_library(plugin MODULE plugin.cpp)
set_target_properties(plugin PROPERTIES OUTPUT_NAME my_plugin)
target_link_libraries(plugin PRIVATE tactus::tactus)

# A plugin loads only into the Tactus that it was built for, so bin/tactus is a link to that one.
add_custom_target(program_link ALL VERBATIM
  COMMAND ${CMAKE_COMMAND} -E make_directory bin
  COMMAND ${CMAKE_COMMAND} -E create_symlink ${program} bin/tactus)

enable_testing()
add_executable(callback_test callback_test.cpp)
target_link_libraries(callback_test PRIVATE tactus::engine)
add_test(NAME callback COMMAND callback_test)
# The program loads the plugin, and takes one step of the recipe.
add_test(NAME recipe COMMAND ${program} check ${PROJECT_SOURCE_DIR}/recipe.toml
                             --set plugins= --plugin $<TARGET_FILE:plugin>)
