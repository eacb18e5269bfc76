tactus_layer(tokenizers
  SOURCES added_token_files.cpp added_tokens.cpp hugging_face_files.cpp iupac.cpp sentencepiece.cpp
          sentencepiece_export.cpp token_ids.cpp tokenizer.cpp vocabulary.cpp
          vocabulary_training.cpp word_splitter.cpp wordpiece.cpp
  PUBLISHES iupac.h sentencepiece.h token_ids.h tokenizer.h wordpiece.h
  USES tactus_config
  HIDES tactus_formats tactus::sentencepiece utf8proc::utf8proc)
