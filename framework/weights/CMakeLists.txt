tactus_layer(weights TORCH
  SOURCES safetensors.cpp weight_matching.cpp
  PUBLISHES safetensors.h weight_matching.h
  USES tactus_core)
