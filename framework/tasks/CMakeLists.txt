tactus_layer(tasks TORCH
  SOURCES config.cpp config_file.cpp conversion.cpp embedder.cpp families.cpp family.cpp
          fine_tuning.cpp heads.cpp mask_filling.cpp masked_lm.cpp masking.cpp pretrained.cpp
          task_model.cpp word_frequencies.cpp
  PUBLISHES config.h embedder.h families.h family.h fine_tuning.h heads.h masked_lm.h masking.h
            task_model.h
  USES tactus_nn tactus_train)
