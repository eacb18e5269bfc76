tactus_layer(bert TORCH
  SOURCES bert_model.cpp blocks.cpp config.cpp embedder.cpp encoder.cpp family.cpp fine_tuning.cpp
          layers.cpp mask_filling.cpp masked_lm.cpp masking.cpp metrics.cpp pretrained.cpp
  USES tactus_train)
