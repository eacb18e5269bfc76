tactus_layer(tokenizers
  SOURCES added_token_files.cpp added_tokens.cpp bpe_training.cpp hugging_face_files.cpp iupac.cpp
          json_tokenizer.cpp merge_learner.cpp sentencepiece.cpp sentencepiece_export.cpp
          template_source.cpp token_ids.cpp token_ranges.cpp tokenizer.cpp tokenizer_config.cpp
          vocabulary.cpp vocabulary_training.cpp word_splitter.cpp wordpiece.cpp
          tokenizer_keys.cpp
          pipeline/bpe_model.cpp pipeline/byte_level.cpp pipeline/character_map.cpp
          pipeline/decoders.cpp pipeline/normalizers.cpp pipeline/pattern.cpp
          pipeline/post_processors.cpp pipeline/pre_tokenizers.cpp pipeline/subword_models.cpp
          pipeline/unigram_model.cpp pipeline/wordpiece_model.cpp
          exported_stages.cpp token_adding.cpp vocabulary_comparison.cpp
  PUBLISHES iupac.h json_tokenizer.h sentencepiece.h template_source.h token_ids.h tokenizer.h
            wordpiece.h
  USES tactus_config
  HIDES tactus_formats tactus_templates $<BUILD_INTERFACE:tactus::boost> tactus::pcre2-8
        tactus::sentencepiece utf8proc::utf8proc)
