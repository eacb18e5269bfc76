tactus_layer(tasks TORCH
  SOURCES adapter_plan.cpp answer_spans.cpp causal_lm.cpp class_model.cpp class_weights.cpp
          classifier.cpp config.cpp config_file.cpp conversion.cpp embedder.cpp encoder.cpp
          entities.cpp families.cpp family.cpp generation.cpp headed_model.cpp heads.cpp
          language_metrics.cpp likeliest_tokens.cpp mask_filling.cpp masked_lm.cpp masking.cpp
          pretrained.cpp question_answerer.cpp regressor.cpp sampling.cpp soft_targets.cpp
          tagger.cpp task_model.cpp text_stream.cpp word_frequencies.cpp metrics/answer_report.cpp
          metrics/auroc.cpp metrics/class_report.cpp metrics/correlations.cpp
          metrics/entity_report.cpp metrics/kept_numbers.cpp metrics/retrieval.cpp
          config_keys.cpp family_shapes.cpp stored_head.cpp
          decoding.cpp generation_config.cpp token_files.cpp trained_tokens.cpp
  PUBLISHES causal_lm.h class_model.h class_weights.h classifier.h config.h embedder.h encoder.h
            families.h family.h headed_model.h heads.h loaded_weights.h masked_lm.h masking.h
            question_answerer.h regressor.h tagger.h task_model.h
  USES tactus_nn tactus_train)
