# Parses LibTorch's headers once, for the targets of this folder and of those below it.
function(tactus_precompile_torch name)
  add_library(${name} OBJECT ${PROJECT_BINARY_DIR}/torch_headers.cpp)
  target_link_libraries(${name} PRIVATE torch nlohmann_json::nlohmann_json)
  target_precompile_headers(${name} PRIVATE
    <ATen/ATen.h> <torch/csrc/autograd/custom_function.h> <torch/nn/module.h> <nlohmann/json.hpp>
    <filesystem> <format>)
  set_target_properties(${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  set(tactus_precompiled ${name} PARENT_SCOPE)
endfunction()

file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/torch_headers.cpp CONTENT "")
tactus_precompile_torch(tactus_torch_headers)

function(tactus_use_torch target)
  target_link_libraries(${target} PUBLIC torch)
  if(NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
    target_precompile_headers(${target} REUSE_FROM ${tactus_precompiled})
  endif()
endfunction()

function(tactus_compile_alone target)
  target_sources(${target} PRIVATE ${ARGN})
  set_source_files_properties(${ARGN} PROPERTIES
    SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()

# For a file that this build has no use for, but that the linter must see.
function(tactus_lint_only target)
  if(TACTUS_LINTING)
    target_sources(${target} PRIVATE ${ARGN})
  endif()
endfunction()

# Builds the current folder as the library tactus_<name>, its headers as "tactus/<name>/...".
# Each layer has an include root of its own, so including a layer that it does not link to is a
# compile error.
#
#   TORCH      the layer needs LibTorch
#   SOURCES    its files
#   ALONE      files compiled one by one and without the precompiled header
#   PUBLISHES  the headers to install: the public ones, and those that they include
#   USES       layers and libraries that its headers need
#   HIDES      libraries that only its sources need
function(tactus_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg TORCH "" "SOURCES;ALONE;PUBLISHES;USES;HIDES")
  set(root ${PROJECT_BINARY_DIR}/include/${name})
  file(MAKE_DIRECTORY ${root}/tactus)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${root}/tactus/${name} SYMBOLIC)
  if(TACTUS_LINTING AND NOT EXISTS ${PROJECT_SOURCE_DIR}/include/tactus/${name}/CMakeLists.txt)
    message(FATAL_ERROR "include/tactus/${name} must link to this folder, so that readers find it")
  endif()

  add_library(tactus_${name} STATIC ${arg_SOURCES})
  target_include_directories(tactus_${name} PUBLIC
    $<BUILD_INTERFACE:${root}> $<INSTALL_INTERFACE:include>)
  target_compile_features(tactus_${name} PUBLIC cxx_std_20)
  target_link_libraries(tactus_${name} PUBLIC ${arg_USES} PRIVATE ${arg_HIDES})
  tactus_compile_alone(tactus_${name} ${arg_ALONE})
  if(arg_TORCH)
    tactus_use_torch(tactus_${name})
  endif()
  if(TACTUS_INSTALL)
    install(TARGETS tactus_${name} EXPORT tactusTargets DESTINATION lib)
    install(FILES ${arg_PUBLISHES} DESTINATION include/tactus/${name})
  endif()
endfunction()
