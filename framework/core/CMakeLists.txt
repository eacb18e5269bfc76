tactus_layer(core
  SOURCES checksum.cpp errors.cpp event.cpp files.cpp glob.cpp interval_scheduler.cpp log.cpp
          progress.cpp strings.cpp text_file.cpp time.cpp timestamp.cpp version.cpp
  HIDES spdlog::spdlog utf8proc::utf8proc xxHash::xxhash)
set_source_files_properties(version.cpp PROPERTIES
  COMPILE_DEFINITIONS TACTUS_VERSION="${PROJECT_VERSION}")
