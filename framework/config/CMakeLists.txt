tactus_layer(config
  SOURCES layering.cpp option_types.cpp options.cpp paths.cpp problems.cpp reference.cpp
          toml_reader.cpp toml_writer.cpp value.cpp
  PUBLISHES option_types.h options.h problems.h value.h
  USES tactus_core
  HIDES tomlplusplus::tomlplusplus)
