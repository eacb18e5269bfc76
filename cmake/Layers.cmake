# Messages that quote __FILE__ should name no folder of the machine that built them.
foreach(folder ${PROJECT_SOURCE_DIR} ${TORCH_INSTALL_PREFIX})
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-fmacro-prefix-map=${folder}/=>")
endforeach()

# Makes <prefix>_plain and <prefix>_torch, the precompiled headers of this folder's targets.
function(tactus_precompile prefix)
  foreach(kind plain torch)
    add_library(${prefix}_${kind} OBJECT ${PROJECT_BINARY_DIR}/empty.cpp)
    target_link_libraries(${prefix}_${kind} PRIVATE nlohmann_json::nlohmann_json)
    target_precompile_headers(${prefix}_${kind} PRIVATE ${PROJECT_SOURCE_DIR}/cmake/precompiled.h)
    set_target_properties(${prefix}_${kind} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  endforeach()
  target_link_libraries(${prefix}_torch PRIVATE torch)
  target_precompile_headers(${prefix}_torch PRIVATE
    <ATen/ATen.h> <torch/csrc/autograd/custom_function.h> <torch/nn/module.h>)
  set(tactus_precompiled ${prefix} PARENT_SCOPE)
endfunction()

file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/empty.cpp CONTENT "")
tactus_precompile(tactus_headers)

# Gives a target the private headers, and a precompiled header of the kind `plain` or `torch`.
function(tactus_compile target kind)
  target_include_directories(${target} PRIVATE
    ${PROJECT_SOURCE_DIR}/include ${PROJECT_BINARY_DIR}/include ${PROJECT_SOURCE_DIR}/framework)
  target_link_libraries(${target} PRIVATE nlohmann_json::nlohmann_json)
  if(kind STREQUAL torch)
    target_link_libraries(${target} PRIVATE torch)
  endif()
  if(NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
    target_precompile_headers(${target} REUSE_FROM ${tactus_precompiled}_${kind})
  endif()
endfunction()

# For sources whose flags or macros must not reach others.
function(tactus_compile_alone)
  set_source_files_properties(${ARGN} PROPERTIES
    SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()

# Compiles a folder and those below it as the object library tactus_<name>. The build fails if it
# includes a header of a layer that it does not use, or LibTorch's without TORCH.
#
#   TORCH      it needs LibTorch
#   FOLDERS    where its sources are, by default <name>
#   WITHOUT    a pattern of the sources and headers to leave out
#   PUBLISHES  its headers in include/tactus, by default <name>/*.h
#   USES       the layers that it stands on, and with them theirs
#   LINKS      other libraries
function(tactus_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg TORCH WITHOUT "FOLDERS;PUBLISHES;USES;LINKS")
  if(NOT arg_FOLDERS)
    set(arg_FOLDERS ${PROJECT_SOURCE_DIR}/framework/${name})
  endif()
  if(NOT arg_PUBLISHES)
    set(arg_PUBLISHES ${name}/*.h)
  endif()
  list(TRANSFORM arg_FOLDERS APPEND /*)
  list(TRANSFORM arg_PUBLISHES PREPEND ${PROJECT_SOURCE_DIR}/include/tactus/)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${arg_FOLDERS})
  file(GLOB public CONFIGURE_DEPENDS ${arg_PUBLISHES})
  list(FILTER files INCLUDE REGEX "\\.(cpp|h|inc)$")
  if(arg_WITHOUT)
    list(FILTER files EXCLUDE REGEX "${arg_WITHOUT}")
    list(FILTER public EXCLUDE REGEX "${arg_WITHOUT}")
  endif()

  set(visible ${files} ${public})
  foreach(layer ${arg_USES})
    get_target_property(theirs tactus_${layer} TACTUS_VISIBLE)
    list(APPEND visible ${theirs})
  endforeach()
  list(REMOVE_DUPLICATES visible)
  set(check ${PROJECT_BINARY_DIR}/layers/${name})
  file(CONFIGURE OUTPUT ${check}.cmake @ONLY CONTENT [[
set(layer @name@)
set(may_use_torch @arg_TORCH@)
set(files "@files@;@public@")
set(visible "@visible@")
set(root "@PROJECT_SOURCE_DIR@")
include("@PROJECT_SOURCE_DIR@/cmake/CheckIncludes.cmake")
]])
  add_custom_command(OUTPUT ${check}.passed DEPENDS ${check}.cmake ${files} ${public}
    COMMAND ${CMAKE_COMMAND} -P ${check}.cmake COMMAND ${CMAKE_COMMAND} -E touch ${check}.passed
    COMMENT "Checking what the layer ${name} includes" VERBATIM)
  add_custom_target(tactus_${name}_includes DEPENDS ${check}.passed)

  list(FILTER files INCLUDE REGEX "\\.cpp$")
  add_library(tactus_${name} OBJECT ${files})
  set_target_properties(tactus_${name} PROPERTIES TACTUS_VISIBLE "${visible}")
  target_link_libraries(tactus_${name} PRIVATE ${arg_LINKS})
  if(arg_TORCH)
    tactus_compile(tactus_${name} torch)
  else()
    tactus_compile(tactus_${name} plain)
  endif()
endfunction()

# Links layers into the shared library tactus::<name>, whose file is lib<file>.so. It is built even in
# a project that excludes Tactus from `all`, as a module is, since a run may load either by name.
function(tactus_library name file)
  set(target tactus_${name}_library)
  add_library(${target} SHARED)
  add_library(tactus::${name} ALIAS ${target})
  foreach(layer ${ARGN})
    target_link_libraries(${target} PRIVATE tactus_${layer})
    add_dependencies(${target} tactus_${layer}_includes)
  endforeach()
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name} OUTPUT_NAME ${file}
    INSTALL_RPATH "$ORIGIN" INSTALL_RPATH_USE_LINK_PATH ON EXCLUDE_FROM_ALL FALSE)
  target_include_directories(${target} INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>
    $<INSTALL_INTERFACE:include>)
  target_compile_features(${target} INTERFACE cxx_std_20)
  target_compile_options(${target} INTERFACE ${tactus_abi_options})
  target_link_libraries(${target} PUBLIC torch nlohmann_json::nlohmann_json)
  # A linker with a sysroot, such as conda's, does not look along the run path for what it needs.
  if(NOT PROJECT_IS_TOP_LEVEL)
    foreach(prefix ${CMAKE_PREFIX_PATH} $ENV{CMAKE_PREFIX_PATH})
      string(REPLACE : /lib: folders ${prefix})
      target_link_options(${target} INTERFACE $<BUILD_INTERFACE:LINKER:-rpath-link,${folders}/lib>)
    endforeach()
  endif()
  # It needs nothing that it does not name, and calls its own functions directly.
  target_link_options(${target} PRIVATE LINKER:--no-undefined,--as-needed,-Bsymbolic-functions)
  # The libtorch.so of PyTorch's wheels exports a std::filesystem whose remove_all() crashes, so the
  # real C++ library must come before it.
  target_link_options(${target} PUBLIC LINKER:--push-state,--no-as-needed,-lstdc++,--pop-state)
  # So must oneDNN. LibTorch exports parts of its own copy, and a oneDNN that is bound to those falls
  # back on a reference gemm, which makes training three times as slow.
  if(TARGET DNNL::dnnl)
    get_target_property(onednn DNNL::dnnl LOCATION)
    target_link_options(${target} PUBLIC LINKER:--push-state,--no-as-needed,${onednn},--pop-state)
    target_link_libraries(${target} PUBLIC ${onednn})
  endif()
  if(TACTUS_INSTALL)
    install(TARGETS ${target} EXPORT tactusTargets DESTINATION lib)
  endif()
endfunction()

# Links a layer into libtactus_<name>.so, which SharedLibrary::module() loads when a run needs it.
# It stands on the library `base`.
function(tactus_module name base)
  set(target tactus_${name}_module)
  add_library(${target} MODULE)
  target_link_libraries(${target} PRIVATE tactus_${name} tactus::${base})
  add_dependencies(${target} tactus_${name}_includes)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME tactus_${name}
    INSTALL_RPATH "$ORIGIN" INSTALL_RPATH_USE_LINK_PATH ON EXCLUDE_FROM_ALL FALSE)
  target_link_options(${target} PRIVATE LINKER:--no-undefined,--as-needed)
  if(TARGET tactus)
    add_dependencies(tactus ${target})
  endif()
  if(TACTUS_INSTALL)
    install(TARGETS ${target} DESTINATION lib)
  endif()
endfunction()
