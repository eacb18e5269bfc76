cmake_minimum_required(VERSION 3.29)
project(custom_callback LANGUAGES CXX)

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

add_executable(custom_callback lowest_loss.cpp main.cpp)
target_link_libraries(custom_callback PRIVATE tactus::tactus)
