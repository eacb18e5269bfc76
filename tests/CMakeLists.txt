find_package(Catch2 3 REQUIRED)

set(CMAKE_UNITY_BUILD_BATCH_SIZE 9)

# Optimizing tests further takes longer than it saves. Other flags need their own precompiled header.
add_compile_options($<$<CONFIG:Release>:-O1>)
tactus_precompile_torch(tactus_test_headers)

add_library(tactus_test_support STATIC
  support/http_server.cpp support/program.cpp support/workspace.cpp)
target_link_libraries(tactus_test_support PUBLIC tactus_core Catch2::Catch2)
target_include_directories(tactus_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
# Relative to the test program, so that no checkout's path is compiled in and ccache can be shared.
file(RELATIVE_PATH source_from_bin ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${PROJECT_SOURCE_DIR})
target_compile_definitions(tactus_test_support PRIVATE TACTUS_SOURCE_FROM_BIN="${source_from_bin}")

# The GPU's kernels on the host, and the tests of that. They need no LibTorch.
function(tactus_host_kernels target)
  add_library(${target} OBJECT emulator/fibers.cpp emulator/fibers_test.cpp emulator/kernels.cpp)
  target_include_directories(${target} PRIVATE ${PROJECT_BINARY_DIR}/include/ops)
  target_link_libraries(${target} PRIVATE tactus_test_support)
endfunction()
tactus_host_kernels(tactus_host_kernels)
target_compile_options(tactus_host_kernels PRIVATE $<$<CONFIG:Release>:-O2>)

add_library(tactus_gpu_tests OBJECT
  emulator/attention_libraries.cpp emulator/call_observer.cpp emulator/emulated_gpu.cpp
  emulator/tape.cpp
  ops/graphs_test.cpp ops/ops_test.cpp)
target_link_libraries(tactus_gpu_tests PUBLIC tactus_train tactus_test_support hwy::hwy)
tactus_use_torch(tactus_gpu_tests)
set_target_properties(tactus_gpu_tests PROPERTIES UNITY_BUILD_BATCH_SIZE 0)

add_library(tactus_plain_tests OBJECT
  config/layering_test.cpp config/options_test.cpp
  core/glob_test.cpp core/interval_scheduler_test.cpp core/text_file_test.cpp core/time_test.cpp
  emulator/sanitizer_test.cpp
  end_to_end/checkpoint_commands_test.cpp end_to_end/commands_test.cpp
  end_to_end/extension_test.cpp end_to_end/hub_test.cpp
  end_to_end/process_faults_test.cpp end_to_end/processes_test.cpp
  end_to_end/report_test.cpp end_to_end/resume_test.cpp end_to_end/signals_test.cpp
  end_to_end/soak_test.cpp end_to_end/tasks_test.cpp
  end_to_end/surroundings_test.cpp
  core/printable_test.cpp core/privacy_test.cpp
  core/control_groups_test.cpp
  end_to_end/decoders_test.cpp end_to_end/labels_test.cpp
  end_to_end/jobs_test.cpp end_to_end/lora_test.cpp
  end_to_end/layouts_test.cpp end_to_end/rank_soak_test.cpp end_to_end/sharding_test.cpp
  end_to_end/tokens_test.cpp
  end_to_end/messages_test.cpp end_to_end/stale_results_test.cpp
  end_to_end/kept_models_test.cpp
  end_to_end/prediction_test.cpp
  parity/embedding_parity_test.cpp parity/prompt_parity_test.cpp
  end_to_end/masked_ids_test.cpp
  end_to_end/classes_test.cpp end_to_end/model_keys_test.cpp readers/class_cells_test.cpp
  fuzz/replay_test.cpp
  readers/arrow_limits_test.cpp readers/conll_test.cpp
  readers/formats_test.cpp readers/rows_test.cpp
  tasks/families_test.cpp
  templates/chat_template_test.cpp templates/language_test.cpp
  end_to_end/chat_templates_test.cpp readers/json_limits_test.cpp
  tokenizers/decoder_tokenizers_test.cpp
  tokenizers/json_tokenizer_test.cpp tokenizers/other_tokenizers_test.cpp
  tokenizers/token_ranges_test.cpp tokenizers/wordpiece_test.cpp
  tokenizers/wordpiece_test.cpp
  core/metric_direction_test.cpp end_to_end/mlflow_test.cpp end_to_end/sweep_test.cpp
  distributed/groups_test.cpp distributed/launchers_test.cpp distributed/stuck_ranks_test.cpp)
tactus_lint_only(tactus_plain_tests fuzz/fuzzer.cpp)
target_link_libraries(tactus_plain_tests PUBLIC
  tactus_formats tactus_readers tactus_tokenizers tactus_test_support Catch2::Catch2WithMain
  tactus_templates
  tactus::archive tactus::curl tactus::parquet tactus::sentencepiece tactus::zip)

# The first file puts LibTorch's headers before Catch2's.
add_library(tactus_remote_tests OBJECT
  remote/mirrored_trainer_test.cpp remote/fetching_test.cpp remote/sending_test.cpp
  remote/branches_test.cpp storage/bucket_inputs_test.cpp)
target_link_libraries(tactus_remote_tests PRIVATE tactus::tactus tactus_remote tactus_test_support
                      tactus::archive tactus::curl tactus::parquet tactus::sentencepiece tactus::zip)
tactus_use_torch(tactus_remote_tests)

add_executable(tactus_tests
  algorithms/batch_shaping_test.cpp algorithms/model_changes_test.cpp
  algorithms/weight_average_test.cpp
  app/precision_choice_test.cpp app/recipe_test.cpp app/registry_walk_test.cpp
  tasks/causal_lm_test.cpp tasks/masked_lm_test.cpp tasks/pretrained_test.cpp
  callbacks/checkpoint_saver_test.cpp callbacks/loggers_test.cpp callbacks/metrics_log_test.cpp
  callbacks/monitors_test.cpp callbacks/stoppers_test.cpp
  checkpoint/manifest_test.cpp
  data/chat_layouts_test.cpp data/dropped_parts_test.cpp
  data/chats_test.cpp data/answers_test.cpp
  data/documents_test.cpp data/lengths_test.cpp tasks/tagger_test.cpp
  data/held_out_test.cpp data/loader_test.cpp data/text_dataset_test.cpp
  distributed/sharing_test.cpp
  nn/token_rows_test.cpp parity/adapter_parity_test.cpp
  ops/bf16_test.cpp ops/self_check_test.cpp
  optim/optim_test.cpp optim/schedule_test.cpp
  parity/family_parity_test.cpp parity/composer_events_test.cpp parity/optimizer_parity_test.cpp
  parity/job_parity_test.cpp parity/lora_parity_test.cpp
  parity/task_parity_test.cpp parity/tokenizer_parity_test.cpp
  pretrained/continuing_test.cpp pretrained/model_parallel_test.cpp pretrained/source_test.cpp
  pretrained/split_rules_test.cpp
  train/batch_editing_test.cpp train/callback_features_test.cpp train/control_test.cpp
  train/cuda_graphs_test.cpp train/engine_test.cpp train/fallback_test.cpp
  train/gpu_traffic_test.cpp train/loading_test.cpp train/memory_test.cpp
  train/precision_test.cpp train/recovery_test.cpp train/resume_test.cpp train/trainer_test.cpp
  train/eval_first_test.cpp train/weight_decay_test.cpp
  weights/lazy_tensor_test.cpp weights/safetensors_test.cpp weights/shards_test.cpp
  distributed/gpu_assignment_test.cpp ops/threads_test.cpp distributed/restarts_test.cpp)
target_link_libraries(tactus_tests PRIVATE tactus::tactus tactus_gpu_tests tactus_host_kernels
                      tactus_plain_tests tactus_templates tactus::z utf8proc::utf8proc)
target_sources(tactus_tests PRIVATE $<TARGET_OBJECTS:tactus_remote_tests>)
tactus_use_torch(tactus_tests)
add_executable(sabotaged support/sabotaged_main.cpp)
target_link_libraries(sabotaged PRIVATE tactus::tactus)
tactus_use_torch(sabotaged)
add_dependencies(tactus_tests tactus custom_callback plain_module sabotaged)
add_executable(many_runs support/many_runs_main.cpp)
target_link_libraries(many_runs PRIVATE tactus::tactus $<$<BOOL:${TACTUS_MPI}>:tactus::mpi>)
tactus_use_torch(many_runs)
add_dependencies(tactus_tests many_runs)
add_executable(group_member distributed/group_member.cpp)
target_link_libraries(group_member PRIVATE tactus_distributed)
tactus_use_torch(group_member)
add_dependencies(tactus_tests group_member)
add_test(NAME tactus_tests COMMAND tactus_tests)

include(CheckLinkerFlag)
check_linker_flag(CXX -fsanitize=address TACTUS_HAS_ASAN)
if(TACTUS_HAS_ASAN)
  tactus_host_kernels(tactus_sanitized_kernels)
  target_compile_options(tactus_sanitized_kernels PRIVATE -fsanitize=address -O1 -g1)
  add_executable(sanitized_tests emulator/sanitized_main.cpp)
  target_link_libraries(sanitized_tests PRIVATE tactus_gpu_tests tactus_sanitized_kernels)
  target_link_options(sanitized_tests PRIVATE -fsanitize=address)
  tactus_use_torch(sanitized_tests)
  add_dependencies(tactus_tests sanitized_tests)
endif()

if(TARGET DNNL::dnnl)
  add_library(onednn_sgemm MODULE EXCLUDE_FROM_ALL benchmark/onednn_sgemm.cpp)
  target_include_directories(onednn_sgemm PRIVATE ${PROJECT_BINARY_DIR}/include/ops)
  target_compile_options(onednn_sgemm PRIVATE -O2)
  target_link_libraries(onednn_sgemm PRIVATE DNNL::dnnl hwy::hwy ${CMAKE_DL_LIBS})
endif()

# The C++ blocks of each page of the manual make one program, docs_<page>.
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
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
    file(CONFIGURE OUTPUT docs_${name}.cpp CONTENT "@code@" @ONLY)
    add_executable(docs_${name} ${CMAKE_CURRENT_BINARY_DIR}/docs_${name}.cpp)
    target_link_libraries(docs_${name} PRIVATE tactus::tactus)
    add_dependencies(tactus_tests docs_${name})
  endif()
endforeach()
