tactus_layer(bert TORCH
  SOURCES blocks.cpp config.cpp encoder.cpp layers.cpp mask_filling.cpp masked_lm.cpp masking.cpp
          metrics.cpp pretrained.cpp
  USES tactus_train)
