add_subdirectory(bert)

# The one place that knows every bundled component.
tactus_layer(recipes TORCH
  SOURCES standard_registry.cpp
  USES tactus_algorithms tactus_app tactus_bert tactus_callbacks)
add_library(tactus::tactus ALIAS tactus_recipes)

add_executable(tactus main.cpp)
target_link_libraries(tactus PRIVATE tactus::tactus)
target_compile_definitions(tactus PRIVATE TACTUS_CMAKE_MANUAL="${CMAKE_ROOT}/Help")
