tactus_layer(tasks TORCH
  SOURCES causal_lm.cpp generation.cpp language_metrics.cpp likeliest_tokens.cpp sampling.cpp
          text_stream.cpp
          config.cpp config_file.cpp conversion.cpp embedder.cpp families.cpp family.cpp
          fine_tuning.cpp heads.cpp mask_filling.cpp masked_lm.cpp masking.cpp pretrained.cpp
          task_model.cpp word_frequencies.cpp
  PUBLISHES causal_lm.h config.h embedder.h families.h family.h fine_tuning.h heads.h masked_lm.h masking.h
            task_model.h
  USES tactus_nn tactus_train)
