set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
# A program need not be linked again because a function of a shared library has changed.
set(CMAKE_LINK_DEPENDS_NO_SHARED ON)
# The hot loops are vectorised by hand, so -O3 would only add compile time.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

# Every unit instantiates the same templates again, so sources are compiled in groups. Clang's are
# small, which keeps an edit quick. GCC needs ten seconds to begin a unit that has LibTorch.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  set(TACTUS_GROUP_SIZE 40 CACHE STRING "Sources in one unit; 0 is a whole layer")
else()
  set(TACTUS_GROUP_SIZE 10 CACHE STRING "Sources in one unit; 0 is a whole layer")
endif()
set(CMAKE_UNITY_BUILD_BATCH_SIZE ${TACTUS_GROUP_SIZE})

# Programs get -fPIC too, so that they can share the libraries' precompiled headers.
add_compile_options(-fPIC)
# Designated initialisers leave out the options that keep their defaults.
set(flags -Wall -Wextra -Wpedantic -Wconversion -Wno-sign-conversion -Wnon-virtual-dtor
          -Wno-missing-field-initializers -fno-semantic-interposition -fvisibility-inlines-hidden)
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${flags}>"
                    "$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wshadow=local>"
                    "$<$<COMPILE_LANG_AND_ID:CXX,Clang>:-Wshadow;SHELL:-Xclang -fno-pch-timestamp>")

# LibTorch is built by GCC, and later Clangs give some of its templates other names.
set(tactus_abi_options "$<$<COMPILE_LANG_AND_ID:CXX,Clang>:-fclang-abi-compat=17>")
add_compile_options(${tactus_abi_options})
