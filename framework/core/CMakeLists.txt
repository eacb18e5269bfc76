tactus_layer(core
  SOURCES checksum.cpp control_groups.cpp errors.cpp event.cpp files.cpp glob.cpp
          ignored_signals.cpp interval_scheduler.cpp json.cpp json_limits.cpp log.cpp
          mapped_file.cpp bucket_address.cpp metric_direction.cpp model_description.cpp
          printable.cpp progress.cpp progress_bar.cpp strings.cpp supported_settings.cpp
          text_file.cpp time.cpp timestamp.cpp unicode.cpp version.cpp
          privacy.cpp unknown_keys.cpp
  PUBLISHES errors.h event.h files.h interval_scheduler.h log.h maps.h model_description.h
            progress.h prompts.h random.h time.h timestamp.h version.h
  USES nlohmann_json::nlohmann_json
  HIDES spdlog::spdlog utf8proc::utf8proc tactus::iconv tactus::xxhash)
target_compile_definitions(tactus_core PRIVATE TACTUS_VERSION="${PROJECT_VERSION}")
# The libtorch.so of PyTorch's wheels exports a std::filesystem whose remove_all() crashes, so the
# real C++ library must come before it.
target_link_options(tactus_core INTERFACE LINKER:--push-state,--no-as-needed,-lstdc++,--pop-state)
