find_package(Catch2 3 REQUIRED)

set(CMAKE_UNITY_BUILD_BATCH_SIZE 6)

add_library(tactus_plain_tests OBJECT
  config/layering_test.cpp config/options_test.cpp
  core/glob_test.cpp core/interval_scheduler_test.cpp core/text_file_test.cpp core/time_test.cpp
  end_to_end/checkpoint_commands_test.cpp end_to_end/commands_test.cpp
  end_to_end/resume_test.cpp end_to_end/signals_test.cpp end_to_end/soak_test.cpp
  support/program.cpp support/workspace.cpp)
target_link_libraries(tactus_plain_tests PUBLIC tactus_config Catch2::Catch2WithMain)
target_include_directories(tactus_plain_tests PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
# Relative to the test program, so that no checkout's path is compiled in and ccache can be shared.
file(RELATIVE_PATH source_from_bin ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${PROJECT_SOURCE_DIR})
target_compile_definitions(tactus_plain_tests PRIVATE TACTUS_SOURCE_FROM_BIN="${source_from_bin}")

add_executable(tactus_tests
  app/recipe_test.cpp
  bert/masked_lm_test.cpp
  callbacks/checkpoint_saver_test.cpp callbacks/metrics_log_test.cpp
  checkpoint/manifest_test.cpp
  data/loader_test.cpp data/text_dataset_test.cpp data/wordpiece_test.cpp
  ops/ops_test.cpp
  optim/optim_test.cpp
  parity/bert_parity_test.cpp parity/tokenizer_parity_test.cpp
  train/engine_test.cpp train/loading_test.cpp train/recovery_test.cpp train/resume_test.cpp
  train/trainer_test.cpp
  weights/safetensors_test.cpp)
target_link_libraries(tactus_tests PRIVATE tactus::tactus tactus_plain_tests
                      Boost::headers hwy::hwy utf8proc::utf8proc)
tactus_use_torch(tactus_tests)
add_dependencies(tactus_tests tactus)
add_test(NAME tactus_tests COMMAND tactus_tests)
