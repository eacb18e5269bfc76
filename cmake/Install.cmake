# The program, the bundled recipes, the package for find_package(tactus), and CPack's archive.
# tactus_library() installs each library.
include(CMakePackageConfigHelpers)

if(NOT TACTUS_ENGINE_ONLY)
  # It looks for its libraries in its own prefix, and then where it was linked to them.
  set_target_properties(tactus PROPERTIES
    INSTALL_RPATH "$ORIGIN/../lib" INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS tactus)
  install(DIRECTORY ${PROJECT_BINARY_DIR}/include/tactus DESTINATION include)
  install(DIRECTORY recipes examples DESTINATION share/tactus)
endif()
install(DIRECTORY include/tactus DESTINATION include)
install(FILES CHANGELOG.md environment.yml DESTINATION share/tactus)
install(DIRECTORY docs DESTINATION share/tactus)

set(package lib/cmake/tactus)
tactus_describe_libtorch()
set(tactus_library_folders ${crc32c_LIBRARY} ${png_LIBRARY} ${simdutf_LIBRARY} ${xxhash_LIBRARY})
list(TRANSFORM tactus_library_folders REPLACE "/[^/]*$" "")
list(REMOVE_DUPLICATES tactus_library_folders)
list(JOIN tactus_library_folders : tactus_library_folders)
configure_file(cmake/tactusConfig.cmake.in tactusConfig.cmake @ONLY)
write_basic_package_version_file(tactusConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT tactusTargets NAMESPACE tactus:: DESTINATION ${package})
install(FILES cmake/Compatibility.cmake cmake/PublicDependencies.cmake
              ${PROJECT_BINARY_DIR}/tactusConfig.cmake ${PROJECT_BINARY_DIR}/tactusConfigVersion.cmake
        DESTINATION ${package})
install(DIRECTORY cmake/probes DESTINATION ${package})

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
include(CPack)
