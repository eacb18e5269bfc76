tactus_layer(data TORCH
  SOURCES batch.cpp dataset.cpp loader.cpp sampler.cpp text_dataset.cpp token_dataset.cpp
  ALONE vocabulary.cpp vocabulary_training.cpp word_splitter.cpp wordpiece.cpp
  PUBLISHES batch.h batch_shape.h dataset.h text_dataset.h token_dataset.h tokenizer.h
            vocabulary.h wordpiece.h
  USES tactus_config
  HIDES utf8proc::utf8proc)
