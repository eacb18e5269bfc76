# What a program that uses Tactus links to. find_package(tactus) reads this file too.
find_package(Threads REQUIRED)
find_package(OpenMP REQUIRED)
find_package(dnnl REQUIRED)
find_package(hwy REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(spdlog REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(utf8proc REQUIRED)

find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_library(XXHASH_LIBRARY xxhash REQUIRED)
add_library(tactus::xxhash INTERFACE IMPORTED)
target_include_directories(tactus::xxhash INTERFACE ${XXHASH_INCLUDE_DIR})
target_link_libraries(tactus::xxhash INTERFACE ${XXHASH_LIBRARY})

find_package(Torch REQUIRED)
