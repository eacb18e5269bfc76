tactus_layer(weights TORCH
  SOURCES safetensors.cpp weight_matching.cpp
  USES tactus_core)
