include(${CMAKE_CURRENT_LIST_DIR}/LinkedLibraries.cmake)

# These have only headers, and none that Tactus installs includes them.
find_package(CLI11 REQUIRED)
find_path(BOOST_INCLUDE_DIR boost/signals2.hpp REQUIRED)
add_library(tactus::boost INTERFACE IMPORTED)
target_include_directories(tactus::boost INTERFACE ${BOOST_INCLUDE_DIR})
