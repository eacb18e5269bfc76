cmake_minimum_required(VERSION 3.29)
project(custom_callback LANGUAGES CXX)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)  # There are none, and Clang needs another tool for it.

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
else()
  find_package(tactus 0.1 REQUIRED)
endif()

add_library(lowest_loss_callback OBJECT lowest_loss.cpp)
set_target_properties(lowest_loss_callback PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(lowest_loss_callback PUBLIC tactus::tactus)

# A plugin for the stock program.
add_library(lowest_loss MODULE plugin.cpp)
target_link_libraries(lowest_loss PRIVATE lowest_loss_callback)

# Or a program of its own.
add_executable(custom_callback main.cpp)
target_link_libraries(custom_callback PRIVATE lowest_loss_callback)
