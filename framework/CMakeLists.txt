# The layers, from the bottom up. First the engine's.
tactus_layer(core WITHOUT "/core/(model_description|prompts).h$"
  LINKS spdlog::spdlog tactus::icu tactus::simdutf tactus::xxhash ${CMAKE_DL_LIBS})
set_source_files_properties(core/version.cpp PROPERTIES
  COMPILE_DEFINITIONS TACTUS_VERSION="${PROJECT_VERSION}")
tactus_layer(config USES core LINKS tomlplusplus::tomlplusplus)
add_subdirectory(ops)
tactus_layer(weights TORCH USES core PUBLISHES weights/*.h pretrained/whole_weights.h)
add_subdirectory(distributed)
tactus_layer(data TORCH USES ops
  PUBLISHES data/batch.h data/batch_shape.h data/dataset.h data/sample_origin.h data/source_summary.h)
tactus_layer(optim TORCH USES config distributed)
tactus_layer(checkpoint TORCH USES weights)
tactus_layer(train TORCH WITHOUT "/train/text_[a-z]*.h$"
  PUBLISHES data/batch_source.h data/replay_buffer.h tokenizers/tokenizer.h train/*.h
  USES checkpoint data optim LINKS tactus::boost tactus::png)
tactus_layer(callbacks TORCH FOLDERS ${PROJECT_SOURCE_DIR}/callbacks
  WITHOUT "/callbacks/(mlflow|text/|generate.h$|mask_sampler.h$)" USES train
  LINKS tactus::crc32c)
tactus_layer(algorithms TORCH FOLDERS ${PROJECT_SOURCE_DIR}/algorithms
  WITHOUT "/algorithms/(text/|distillation.h$)" USES train)

tactus_library(engine tactus_engine
  core config ops weights distributed data optim checkpoint train callbacks algorithms)
if(TACTUS_MPI)
  tactus_layer(mpi TORCH FOLDERS ${CMAKE_CURRENT_SOURCE_DIR}/distributed/mpi USES distributed
    LINKS tactus::mpi)
  tactus_module(mpi engine)
endif()
if(TACTUS_ENGINE_ONLY)
  return()
endif()

# The rest, which knows text, networks, and other programs' files and servers.
tactus_layer(nn TORCH USES data distributed)
tactus_layer(formats USES weights LINKS tactus::crc32c tactus::protobuf tactus::zip)
tactus_layer(storage WITHOUT /storage/s3/ USES core LINKS tactus::curl)
tactus_layer(remote USES checkpoint storage)
tactus_layer(text WITHOUT /readers/arrow/ USES config data formats storage
  PUBLISHES core/model_description.h core/prompts.h data/data_use.h data/sample.h
            data/text_options.h readers/*.h tokenizers/*.h
  LINKS tactus::archive tactus::boost tactus::pcre2-8 tactus::sentencepiece tactus::simdutf
        tactus::z tactus::zstd utf8proc::utf8proc)
tactus_layer(images TORCH USES config data text
  LINKS tactus::archive tactus::exif tactus::png tactus::turbojpeg)
tactus_layer(hub FOLDERS interop/hub USES remote text
  PUBLISHES pretrained/model_source.h pretrained/sentence_transformers.h LINKS tactus::curl)
tactus_layer(interop TORCH WITHOUT /interop/hub/ USES hub train LINKS tactus::pcre2-8)
tactus_layer(text_models TORCH USES text train PUBLISHES train/text_*.h)
tactus_layer(text_algorithms TORCH FOLDERS ${PROJECT_SOURCE_DIR}/algorithms/text USES hub nn train
  PUBLISHES algorithms/distillation.h)
tactus_layer(mlflow TORCH FOLDERS ${PROJECT_SOURCE_DIR}/callbacks/mlflow USES callbacks storage
  PUBLISHES callbacks/mlflow_logger.h LINKS tactus::curl utf8proc::utf8proc)

tactus_layer(catalog USES hub images PUBLISHES app/build_context.h app/catalog.h)
tactus_layer(rewards TORCH USES text_models LINKS tactus::boost tactus::pcre2-8)
tactus_layer(tasks TORCH USES catalog interop nn rewards text_models)
tactus_layer(scoring TORCH USES tasks)
tactus_layer(datasets TORCH USES scoring PUBLISHES data/*_dataset.h)
tactus_layer(text_callbacks TORCH FOLDERS ${PROJECT_SOURCE_DIR}/callbacks/text
  USES datasets text_models PUBLISHES callbacks/generate.h callbacks/mask_sampler.h)
tactus_layer(families TORCH USES tasks
  PUBLISHES bert/*.h distilbert/*.h gpt/*.h llama/*.h modernbert/*.h resnet/*.h roberta/*.h
            vit/*.h)
add_subdirectory(report)
tactus_layer(recipe TORCH USES datasets scoring PUBLISHES app/plugin.h app/registry.h)
tactus_layer(cli TORCH WITHOUT "/cli/(command_line/|main.cpp$)" USES recipe report)
tactus_layer(command_line TORCH FOLDERS cli/command_line USES cli PUBLISHES app/cli.h
  LINKS CLI11::CLI11)
tactus_layer(standard TORCH USES algorithms families mlflow recipe text_algorithms text_callbacks
  PUBLISHES recipes/*.h)

set(interface_id ${PROJECT_BINARY_DIR}/include/tactus/app/interface_id.h)
file(GLOB_RECURSE public_headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/*.h)
add_custom_command(OUTPUT ${interface_id} DEPENDS ${public_headers} VERBATIM
  COMMAND ${CMAKE_COMMAND} -Dinclude=${PROJECT_SOURCE_DIR}/include -Doutput=${interface_id}
          -Dversion=${PROJECT_VERSION} -P ${PROJECT_SOURCE_DIR}/cmake/InterfaceId.cmake)
add_custom_target(tactus_interface_id DEPENDS ${interface_id})
add_dependencies(tactus_recipe tactus_interface_id)
# Alone, so that another id compiles little again.
set_source_files_properties(recipe/plugins/plugin.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# These have large libraries' headers to themselves.
set_source_files_properties(formats/protobuf.cpp rewards/command/subprocess.cpp storage/http.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

tactus_library(tactus tactus
  nn formats storage remote text images datasets hub interop text_models text_callbacks
  text_algorithms mlflow catalog rewards tasks scoring families report recipe cli command_line standard)
target_link_libraries(tactus_tactus_library PUBLIC tactus::engine)

add_executable(tactus cli/main.cpp)
target_link_libraries(tactus PRIVATE tactus::tactus)
tactus_compile(tactus plain)
if(TACTUS_MPI)
  add_dependencies(tactus tactus_mpi_module)
endif()

# Apache Arrow brings some 70 libraries, so only a run that needs it loads it.
if(TACTUS_HAS_PARQUET)
  tactus_layer(arrow FOLDERS text/readers/arrow USES text LINKS tactus::parquet)
  tactus_module(arrow tactus)
endif()
if(TACTUS_HAS_S3)
  tactus_layer(s3 FOLDERS storage/s3 USES storage LINKS tactus::arrow)
  tactus_module(s3 tactus)
endif()
