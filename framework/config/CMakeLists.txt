tactus_layer(config
  SOURCES layering.cpp option_types.cpp options.cpp paths.cpp problems.cpp reference.cpp
          toml_reader.cpp toml_writer.cpp value.cpp
  USES tactus_core
  HIDES tomlplusplus::tomlplusplus)
