find_package(Catch2 3 REQUIRED)
set(TACTUS_TESTS . CACHE STRING "A pattern of the test files to build")
set(TACTUS_TESTS_LEFT_OUT "^$" CACHE STRING "A pattern of those not to build")

# Optimising tests takes longer than it saves. Other flags need their own precompiled headers.
add_compile_options(-O0)
tactus_precompile(tactus_test_headers)
math(EXPR CMAKE_UNITY_BUILD_BATCH_SIZE "${TACTUS_GROUP_SIZE} * 3 / 4")

# A program for the tests to run, or with OBJECT a part of the suite. With ENGINE, the program links
# to tactus::engine alone.
function(tactus_test_target name kind)
  cmake_parse_arguments(PARSE_ARGV 2 arg "OBJECT;ENGINE" "" "")
  if(arg_OBJECT)
    add_library(${name} OBJECT ${PROJECT_BINARY_DIR}/empty.cpp ${arg_UNPARSED_ARGUMENTS})
    target_link_libraries(${name} PRIVATE tactus_test_support)
  else()
    add_executable(${name} ${arg_UNPARSED_ARGUMENTS})
    target_link_libraries(${name} PRIVATE $<IF:$<BOOL:${arg_ENGINE}>,tactus::engine,tactus::tactus>)
  endif()
  tactus_compile(${name} ${kind})
endfunction()

add_library(tactus_test_support STATIC
  support/http_server.cpp support/program.cpp support/workspace.cpp)
tactus_compile(tactus_test_support plain)
target_link_libraries(tactus_test_support PUBLIC Catch2::Catch2 tactus::archive tactus::curl
  $<COMPILE_ONLY:tactus::parquet> tactus::sentencepiece tactus::z tactus::zip utf8proc::utf8proc
  hwy::hwy)
target_include_directories(tactus_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
# Relative to the test program, so that no checkout's path is compiled in.
file(RELATIVE_PATH source_from_bin ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${PROJECT_SOURCE_DIR})
target_compile_definitions(tactus_test_support PRIVATE TACTUS_SOURCE_FROM_BIN="${source_from_bin}")

# The GPU's kernels on the host, and the tests of that.
function(tactus_host_kernels name)
  tactus_test_target(${name} plain OBJECT
    emulator/fibers.cpp emulator/fibers_test.cpp emulator/kernels.cpp)
  set_target_properties(${name} PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
  target_compile_options(${name} PRIVATE ${ARGN})
endfunction()
tactus_host_kernels(tactus_host_kernels -O2)
tactus_test_target(tactus_emulator torch OBJECT emulator/attention_libraries.cpp
  emulator/call_observer.cpp emulator/emulated_gpu.cpp emulator/matmul_library.cpp
  emulator/tape.cpp)
set(gpu_tests ops/graphs_test.cpp ops/ops_test.cpp ops/stochastic_rounding_test.cpp)
tactus_test_target(tactus_gpu_tests torch OBJECT ${gpu_tests})

# The tests in these folders need no LibTorch, or only run the program.
set(plain_folders "^(config|core|end_to_end|fuzz|readers|templates|tokenizers)/")
file(GLOB_RECURSE torch_tests RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *_test.cpp)
list(REMOVE_ITEM torch_tests emulator/fibers_test.cpp ${gpu_tests})
list(FILTER torch_tests INCLUDE REGEX "${TACTUS_TESTS}")
list(FILTER torch_tests EXCLUDE REGEX "${TACTUS_TESTS_LEFT_OUT}")
if(TACTUS_CUDA)
  list(FILTER torch_tests EXCLUDE REGEX ^device/)
endif()
set(plain_tests ${torch_tests})
list(FILTER plain_tests INCLUDE REGEX ${plain_folders})
list(FILTER torch_tests EXCLUDE REGEX ${plain_folders})
tactus_test_target(tactus_plain_tests plain OBJECT ${plain_tests})
tactus_test_target(tactus_torch_tests torch OBJECT ${torch_tests} support/unusable_gpus.cpp)

target_precompile_headers(tactus_test_headers_torch PRIVATE support/libtorch.h)
foreach(kind plain torch)
  target_link_libraries(tactus_test_headers_${kind} PRIVATE Catch2::Catch2)
  target_precompile_headers(tactus_test_headers_${kind} PRIVATE <catch2/catch_all.hpp>)
endforeach()

add_executable(tactus_tests)
target_link_libraries(tactus_tests PRIVATE tactus_plain_tests tactus_torch_tests tactus_gpu_tests
  tactus_emulator tactus_host_kernels tactus::tactus Catch2::Catch2WithMain)
add_test(NAME tactus_tests COMMAND tactus_tests)

# A second device on the host. It would outrank CUDA as LibTorch's accelerator.
if(NOT TACTUS_CUDA)
  file(GLOB device_sources CONFIGURE_DEPENDS device/*.cpp)
  list(FILTER device_sources EXCLUDE REGEX "_(test|main)\\.cpp$")
  tactus_test_target(tactus_test_device torch OBJECT ${device_sources})
  tactus_test_target(on_device torch device/on_device_main.cpp)
  target_link_libraries(on_device PRIVATE
    tactus_test_device tactus_emulator tactus_host_kernels tactus_test_support)
  target_link_libraries(tactus_tests PRIVATE tactus_test_device)
  add_dependencies(tactus_tests on_device)
endif()

tactus_test_target(sabotaged torch support/sabotaged_main.cpp)
tactus_test_target(many_runs torch support/many_runs_main.cpp)
target_include_directories(many_runs PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(many_runs PRIVATE $<TARGET_NAME_IF_EXISTS:tactus::mpi>)
# Its own version of one of MPI's functions must serve the module too.
target_link_options(many_runs PRIVATE LINKER:--export-dynamic-symbol=MPI_Iallgatherv)
tactus_test_target(walker torch support/walker_main.cpp)
target_include_directories(walker PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
tactus_test_target(normed torch ENGINE support/normed_main.cpp)
target_include_directories(normed PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
tactus_test_target(group_member torch distributed/group_member.cpp)
tactus_test_target(engine_only torch ENGINE support/engine_only_main.cpp)
add_dependencies(tactus_tests tactus sabotaged many_runs group_member engine_only normed walker
  cnn custom_callback gan lowest_loss ordinal plain_module self_play)

include(CheckLinkerFlag)
check_linker_flag(CXX -fsanitize=address TACTUS_HAS_ASAN)
if(TACTUS_HAS_ASAN)
  tactus_host_kernels(tactus_sanitized_kernels -fsanitize=address -O1 -g1)
  tactus_test_target(sanitized_tests torch emulator/sanitized_main.cpp)
  target_link_libraries(sanitized_tests PRIVATE
    tactus_gpu_tests tactus_emulator $<TARGET_NAME_IF_EXISTS:tactus_test_device>
    tactus_sanitized_kernels tactus_test_support)
  target_link_options(sanitized_tests PRIVATE -fsanitize=address)
  add_dependencies(tactus_tests sanitized_tests)
endif()

if(TARGET DNNL::dnnl)
  add_library(onednn_sgemm MODULE EXCLUDE_FROM_ALL benchmark/onednn_sgemm.cpp)
  target_include_directories(onednn_sgemm PRIVATE ${PROJECT_SOURCE_DIR}/framework)
  target_compile_options(onednn_sgemm PRIVATE -O2)
  target_link_libraries(onednn_sgemm PRIVATE DNNL::dnnl hwy::hwy ${CMAKE_DL_LIBS})
endif()

# The C++ blocks of each page of the manual make one program, docs_<page>.
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*/*.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages})
foreach(page ${pages})
  file(READ ${page} rest)
  set(code "")
  while(rest MATCHES "```cpp\n(.*)")
    string(FIND "${CMAKE_MATCH_1}" "```" end)
    string(SUBSTRING "${CMAKE_MATCH_1}" 0 ${end} block)
    string(SUBSTRING "${CMAKE_MATCH_1}" ${end} -1 rest)
    string(APPEND code "${block}")
  endwhile()
  if(code)
    cmake_path(GET page STEM name)
    if(TARGET docs_${name})
      string(APPEND name -reference)
    endif()
    file(CONFIGURE OUTPUT docs_${name}.cpp CONTENT "@code@" @ONLY)
    add_executable(docs_${name} ${CMAKE_CURRENT_BINARY_DIR}/docs_${name}.cpp)
    if(name MATCHES "^(README|trainer|libtorch-tutorial|optimizers)$")
      target_link_libraries(docs_${name} PRIVATE tactus::engine)
    else()
      target_link_libraries(docs_${name} PRIVATE tactus::tactus)
    endif()
    target_precompile_headers(docs_${name} REUSE_FROM tactus_test_headers_torch)
    add_dependencies(tactus_tests docs_${name})
  endif()
endforeach()

# The layout of at::RecordFunction depends on NDEBUG, which LibTorch is built with.
tactus_compile_alone(emulator/call_observer.cpp)
set_property(SOURCE emulator/call_observer.cpp APPEND PROPERTY COMPILE_DEFINITIONS NDEBUG)
