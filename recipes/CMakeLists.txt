foreach(family bert roberta distilbert modernbert gpt llama)
  add_subdirectory(${family})
endforeach()

# The one place that knows every bundled component.
tactus_layer(recipes TORCH
  SOURCES standard_models.cpp standard_registry.cpp
  PUBLISHES standard_registry.h
  USES tactus_algorithms tactus_app tactus_callbacks
       tactus_bert tactus_roberta tactus_distilbert tactus_modernbert tactus_gpt tactus_llama)
set_source_files_properties(standard_registry.cpp PROPERTIES
  COMPILE_DEFINITIONS TACTUS_CMAKE_ROOT="${CMAKE_ROOT}")
set_target_properties(tactus_recipes PROPERTIES EXPORT_NAME tactus)
add_library(tactus::tactus ALIAS tactus_recipes)

add_executable(tactus main.cpp)
target_link_libraries(tactus PRIVATE tactus::tactus)

if(TACTUS_BUILD_TESTS)
  # So that the examples' find_package(tactus) is content with this build's target.
  file(WRITE ${CMAKE_FIND_PACKAGE_REDIRECTS_DIR}/tactus-config.cmake "")
  file(WRITE ${CMAKE_FIND_PACKAGE_REDIRECTS_DIR}/tactus-config-version.cmake
       "set(PACKAGE_VERSION_COMPATIBLE TRUE)")
  add_subdirectory(custom_callback)
  add_subdirectory(plain_module)
  tactus_use_torch(plain_module)
endif()
