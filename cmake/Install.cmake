# The component `program` is what runs, and `development` is what builds against it. The libraries
# are installed by tactus_library(), and what the program reads by RuntimeFiles.cmake.
include(CMakePackageConfigHelpers)

if(NOT TACTUS_ENGINE_ONLY)
  # It looks for its libraries in its own prefix, and then where it was linked to them.
  set_target_properties(tactus PROPERTIES
    INSTALL_RPATH "$ORIGIN/../lib" INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS tactus)
  install(DIRECTORY ${PROJECT_BINARY_DIR}/include/tactus DESTINATION include COMPONENT development)
  install(DIRECTORY examples DESTINATION share/tactus COMPONENT development)
endif()
install(DIRECTORY include/tactus DESTINATION include COMPONENT development)
install(FILES CHANGELOG.md CONTRIBUTING.md LICENSE NOTICE README.md DESTINATION share/tactus)
install(DIRECTORY docs DESTINATION share/tactus PATTERN site EXCLUDE)

set(package lib/cmake/tactus)
tactus_describe_libtorch()
set(tactus_library_folders ${crc32c_LIBRARY} ${png_LIBRARY} ${simdutf_LIBRARY} ${xxhash_LIBRARY})
list(TRANSFORM tactus_library_folders REPLACE "/[^/]*$" "")
list(REMOVE_DUPLICATES tactus_library_folders)
list(JOIN tactus_library_folders : tactus_library_folders)
configure_file(cmake/tactusConfig.cmake.in tactusConfig.cmake @ONLY)
write_basic_package_version_file(tactusConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT tactusTargets NAMESPACE tactus:: DESTINATION ${package} COMPONENT development)
install(FILES cmake/Compatibility.cmake cmake/PublicDependencies.cmake
              ${PROJECT_BINARY_DIR}/tactusConfig.cmake ${PROJECT_BINARY_DIR}/tactusConfigVersion.cmake
        DESTINATION ${package} COMPONENT development)
install(DIRECTORY cmake/probes DESTINATION ${package} COMPONENT development)
