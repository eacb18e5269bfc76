# Says at configure time what would otherwise be pages of errors from the compiler or the linker.
# Each tactus_check_*() sets tactus_problem if something does not fit. find_package(tactus) reads
# this file too.
option(TACTUS_SKIP_CHECKS "Do not check that the compiler and LibTorch fit Tactus" OFF)

function(tactus_require check)
  if(TACTUS_SKIP_CHECKS)
    return()
  endif()
  set(tactus_problem "")
  cmake_language(CALL ${check})
  if(tactus_problem)
    message(FATAL_ERROR "${tactus_problem}")
  endif()
endfunction()

# Builds probes/<name>.cpp with the project's flags, and links it if libraries are given. Sets
# `failure` to the first error, or to nothing. A success is remembered until a setting changes.
function(tactus_probe name failure)
  get_directory_property(flags COMPILE_DEFINITIONS)
  list(TRANSFORM flags PREPEND -D)
  get_directory_property(options COMPILE_OPTIONS)
  list(APPEND flags ${options})
  list(FILTER flags INCLUDE REGEX "^-(D_GLIBCXX|stdlib=|-gcc-|-sysroot)")
  string(TOUPPER "${CMAKE_BUILD_TYPE}" configuration)
  string(SHA256 settings "${CMAKE_CXX_COMPILER} ${CMAKE_CXX_FLAGS} ${CMAKE_EXE_LINKER_FLAGS} \
${CMAKE_CXX_FLAGS_${configuration}} ${flags} ${Torch_DIR} ${tactus_DIR}")
  set(${failure} "" PARENT_SCOPE)
  if(tactus_probed_${name} STREQUAL settings)
    return()
  endif()

  set(CMAKE_TRY_COMPILE_CONFIGURATION ${CMAKE_BUILD_TYPE})
  set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
  if(NOT ARGN)
    set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
  endif()
  try_compile(tactus_probe_built ${CMAKE_BINARY_DIR}/CMakeFiles/tactus_probe
    SOURCES ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/probes/${name}.cpp CXX_STANDARD 20
    COMPILE_DEFINITIONS ${flags} LINK_LIBRARIES ${ARGN} OUTPUT_VARIABLE output)
  if(tactus_probe_built)
    set(tactus_probed_${name} ${settings} CACHE INTERNAL "")
  elseif(output MATCHES "(undefined (reference|symbol)[^\n]*|error: [^\n]*)")
    string(REGEX REPLACE "^error: (#error )?\"?|\"$" "" cause "${CMAKE_MATCH_1}")
    set(${failure} "${cause}" PARENT_SCOPE)
  else()
    set(${failure} "${output}" PARENT_SCOPE)
  endif()
  unset(tactus_probe_built CACHE)
endfunction()

function(tactus_check_compiler)
  set(compiler "${CMAKE_CXX_COMPILER} (${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION})")
  if(NOT CMAKE_CXX_COMPILER_LOADED)
    set(tactus_problem "Tactus needs CXX among the LANGUAGES of project()." PARENT_SCOPE)
    return()
  elseif(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
    set(tactus_problem "Tactus builds for x86-64 Linux only, and this project is for \
${CMAKE_SYSTEM_PROCESSOR} ${CMAKE_SYSTEM_NAME}." PARENT_SCOPE)
    return()
  elseif(NOT ";${CMAKE_CXX_COMPILE_FEATURES};" MATCHES ";cxx_std_20;")
    set(failure "it has no C++20")
  else()
    tactus_probe(compiler failure)
  endif()
  if(failure)
    set(tactus_problem "Tactus cannot be used with the compiler ${compiler}: ${failure}. It needs \
C++20 with <format>, from libstdc++ 13 or later in its default ABI. Choose such a compiler with \
CMAKE_CXX_COMPILER, in a new build folder." PARENT_SCOPE)
  endif()
endfunction()

# Sets tactus_libtorch_version, and tactus_libtorch to such as "2.14.1 for the CPU". The version is
# from the package's file, since the project may have found it in another scope.
function(tactus_describe_libtorch)
  set(PACKAGE_VERSION "")
  include("${Torch_DIR}/TorchConfigVersion.cmake" OPTIONAL)
  set(device "the CPU")
  if(TARGET torch_cuda)
    set(device CUDA)
  endif()
  set(tactus_libtorch_version "${PACKAGE_VERSION}" PARENT_SCOPE)
  set(tactus_libtorch "${PACKAGE_VERSION} for ${device}" PARENT_SCOPE)
endfunction()

# For a build from source.
function(tactus_check_libtorch)
  tactus_describe_libtorch()
  set(found "LibTorch ${tactus_libtorch}, in ${Torch_DIR}")
  if(tactus_libtorch_version AND tactus_libtorch_version VERSION_LESS 2.10)
    set(tactus_problem "Tactus needs LibTorch 2.10 or later, and this project has ${found}. Name \
another with Torch_DIR." PARENT_SCOPE)
    return()
  elseif(tactus_libtorch_version VERSION_GREATER_EQUAL 2.15)
    message(WARNING "Tactus is tested with LibTorch 2.10 to 2.14, and this project has ${found}.")
  endif()
  tactus_probe(libtorch failure c10)
  if(failure)
    set(tactus_problem "A program from ${CMAKE_CXX_COMPILER} cannot use ${found}: ${failure}. \
Tactus needs a LibTorch with the cxx11 ABI, and a compiler whose C and C++ libraries are no older \
than those that it was built with." PARENT_SCOPE)
  endif()
endfunction()

# A prefix that gives Tactus another library may hold a LibTorch too, which would hide the chosen.
function(tactus_check_for_second_libtorch)
  get_target_property(own c10 INTERFACE_INCLUDE_DIRECTORIES)
  get_directory_property(targets IMPORTED_TARGETS)
  list(GET own 0 own)
  file(REAL_PATH "${own}/c10" own)
  foreach(target IN LISTS targets)
    get_target_property(folders ${target} INTERFACE_INCLUDE_DIRECTORIES)
    foreach(folder IN LISTS folders)
      if(NOT EXISTS "${folder}/c10/core/Device.h")
        continue()
      endif()
      file(REAL_PATH "${folder}/c10" other)
      if(NOT other STREQUAL own)
        set(tactus_problem "Tactus takes ${target} from ${folder}, which holds a second LibTorch. \
Its headers would hide those of the one in ${Torch_DIR}. Install Tactus's other libraries in a \
prefix without LibTorch, or use that one." PARENT_SCOPE)
        return()
      endif()
    endforeach()
  endforeach()
endfunction()

# For an installed Tactus. LibTorch keeps no binary interface from one release to the next.
function(tactus_check_same_libtorch built_with built_in)
  tactus_describe_libtorch()
  if(tactus_libtorch_version AND NOT tactus_libtorch STREQUAL built_with)
    set(tactus_problem "This Tactus was built with LibTorch ${built_with}, from ${built_in}, and \
this project has LibTorch ${tactus_libtorch}, in ${Torch_DIR}. Name the former with Torch_DIR, or \
build Tactus against yours, through FetchContent and with TACTUS_ENGINE_ONLY if that will do."
        PARENT_SCOPE)
  endif()
endfunction()

function(tactus_check_linking built_by)
  tactus_probe(engine failure tactus::engine)
  if(failure)
    set(tactus_problem "A program from ${CMAKE_CXX_COMPILER} cannot link to this Tactus and the \
LibTorch in ${Torch_DIR}: ${failure}. Tactus was built by ${built_by}. Use C and C++ libraries that \
are no older than that compiler's, and the same LibTorch, or build Tactus through FetchContent."
        PARENT_SCOPE)
  endif()
endfunction()
