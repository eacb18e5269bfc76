# Each example is a project of its own. Here their find_package(tactus) finds this build's targets.
file(WRITE ${CMAKE_FIND_PACKAGE_REDIRECTS_DIR}/tactus-config.cmake "")
file(WRITE ${CMAKE_FIND_PACKAGE_REDIRECTS_DIR}/tactus-config-version.cmake
     "set(PACKAGE_VERSION_COMPATIBLE TRUE)")

add_subdirectory(cnn)
add_subdirectory(custom_callback)
add_subdirectory(gan)
add_subdirectory(ordinal_task)
add_subdirectory(plain_module)
add_subdirectory(self_play)
if(NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
  foreach(target cnn custom_callback gan lowest_loss lowest_loss_callback ordinal plain_module
                 self_play)
    target_precompile_headers(${target} REUSE_FROM tactus_headers_torch)
  endforeach()
endif()
