cmake_minimum_required(VERSION 3.29)
project(cnn LANGUAGES CXX)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)  # There are none, and Clang needs another tool for it.

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
find_package(tactus 0.1 REQUIRED)

add_executable(cnn main.cpp)
target_link_libraries(cnn PRIVATE tactus::engine)
