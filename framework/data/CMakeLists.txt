tactus_layer(data TORCH
  SOURCES answer_places.cpp batch.cpp cache.cpp chat_record.cpp chats.cpp class_counts.cpp
          class_matching.cpp corpus.cpp dataset.cpp document_cutter.cpp embedder_samples.cpp
          framed_samples.cpp held_out.cpp label_checks.cpp label_collector.cpp label_sets.cpp
          labels.cpp length_pool.cpp loader.cpp mixed_dataset.cpp next_token_samples.cpp
          prompted_texts.cpp question_samples.cpp question_windows.cpp row_tally.cpp row_tokens.cpp
          sample.cpp sampler.cpp sentence_pairs.cpp source_summary.cpp store_building.cpp
          text_dataset.cpp text_lists.cpp text_options.cpp token_dataset.cpp token_store.cpp
          answer_tags.cpp chat_turn.cpp chat_verdict.cpp dropped_parts.cpp template_dialect.cpp
          masked_ids.cpp turn_markers.cpp
  PUBLISHES batch.h batch_shape.h data_use.h dataset.h mixed_dataset.h sample.h sample_origin.h
            source_summary.h text_dataset.h text_options.h token_dataset.h
  USES tactus_readers tactus_templates tactus_tokenizers
  HIDES tactus_storage)
