tactus_layer(pretrained TORCH
  SOURCES adam_state.cpp folder_writing.cpp master_weights.cpp model_files.cpp
          safetensors_source.cpp sentence_transformers.cpp source.cpp tensorflow_source.cpp
          torch_source.cpp weight_names.cpp zero_shards.cpp
          adapter_config.cpp adapter_folder.cpp adapter_source.cpp base_model.cpp
          deepspeed_files.cpp deepspeed_rank.cpp deepspeed_source.cpp python_pattern.cpp
          split_rules.cpp tensor_parts.cpp universal_info.cpp
          sentence_modules.cpp
  ALONE bucket_model.cpp hub.cpp model_source.cpp partial_download.cpp
          adapter_keys.cpp adapter_weights.cpp token_layers.cpp
  PUBLISHES model_source.h sentence_transformers.h whole_weights.h
  USES tactus_checkpoint tactus_config tactus_weights
  HIDES tactus_remote tactus_templates tactus::curl tactus::pcre2-8)
