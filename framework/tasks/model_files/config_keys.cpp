#include "tasks/model_files/config_keys.h"

#include <nlohmann/json.hpp>

namespace tactus::tasks {

std::vector<std::string> common_config_keys() {
  return {// Tasks and tokenizers read these.
          "architectures", "id2label", "num_labels", "problem_type", "classifier_dropout",
          "*_token_id", "*_token_ids", "sentence_transformers",
          "sbert_ce_default_activation_function", "tokenizer_class", "tie_word_embeddings",
          // Generation reads these, which older models have here and not in generation_config.json.
          "max_length", "min_length", "max_new_tokens", "do_sample", "early_stopping", "num_beams",
          "num_beam_groups", "num_return_sequences", "temperature", "top_k", "top_p", "typical_p",
          "*_cutoff", "*repetition_penalty", "*length_penalty", "diversity_penalty",
          "*no_repeat_ngram_size", "bad_words_ids", "*suppress_tokens", "remove_invalid_values",
          "min_new_tokens", "min_p", "stop_strings", "sequence_bias",
          // Where the model came from.
          "transformers_version", "name_or_path", "model_name", "finetuning_task", "label2id",
          "language", "name", "total_flos", "xla_device", "unsloth_*",
          // How transformers runs it and what it returns, with the same numbers.
          "dtype", "torch_dtype", "use_bfloat16", "attn_implementation", "use_cache",
          "gradient_checkpointing", "chunk_size_feed_forward", "torchscript", "tf_legacy_loss",
          "output_attentions", "output_hidden_states", "output_past", "output_scores",
          "return_dict", "return_dict_in_generate", "tie_encoder_decoder",
          // For its pipelines, for code that it runs only if it is trusted, and for other programs.
          "task_specific_params", "auto_map", "custom_pipelines", "transformers.js_config",
          // A decoder is causal whatever this says, and an encoder's is fixed.
          "is_decoder"};
}

nlohmann::json common_fixed_settings(bool is_causal) {
  nlohmann::json settings = {{"is_causal", is_causal},
                             {"is_encoder_decoder", false},
                             {"add_cross_attention", false},
                             {"pruned_heads", nlohmann::json::object()},
                             {"quantization_config", nullptr}};
  if (!is_causal) settings["is_decoder"] = false;
  return settings;
}

}  // namespace tactus::tasks
