#pragma once

#include <map>
#include <memory>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "tactus/config/options.h"
#include "tactus/images/preprocessing.h"
#include "tactus/nn/embeddings.h"
#include "tactus/tasks/heads.h"
#include "tactus/tokenizers/tokenizer.h"

namespace tactus::tasks {

/// What a family's checkpoints and its config.json call things.
struct Naming {
  std::string model_type;
  /// How its classes in transformers begin, as "Bert" does in "BertForMaskedLM".
  std::string class_prefix;
  /// How the class ends that predicts the next token.
  std::string causal_lm_suffix = "ForCausalLM";

  /// The path of the backbone in a model with a head. The next four are paths in the backbone.
  std::string backbone = "backbone";
  std::string embeddings = "embeddings";
  std::string word_embeddings = "embeddings.word_embeddings";
  std::string layers = "layers";
  std::string final_norm = "final_norm";
  /// Other paths at the top of the backbone.
  std::vector<std::string> other_parts;
  /// Patterns of what checkpoints store and a model computes, such as a causal mask.
  std::vector<std::string> computed;
  /// Whether transformers' bare model has a "pooler", which most tasks do not use.
  bool has_pooler = false;
  /// The layer that all of a head counts as. If it is empty, that is the first part of each name.
  std::string head_layer = "head";
  /// Other names that checkpoints have for a weight, each with the model's own.
  std::map<std::string, std::string> aliases;

  /// An empty key is of a size that the family does not have.
  std::string layers_key = "num_hidden_layers";
  std::string width_key = "hidden_size";
  std::string heads_key = "num_attention_heads";
  std::string inner_width_key = "intermediate_size";
  std::string positions_key = "max_position_embeddings";
  /// Keys that change what the weights mean but none of their shapes, besides that of the heads.
  std::vector<std::string> shapeless_keys;
  /// The keys of config.json that name a special token, besides "pad_token_id".
  std::map<std::string, TokenId SpecialTokens::*> token_keys;
  /// Patterns of the Linears that make several things at once, such as queries, keys and values.
  /// Shapes do not show how another program split those. By default any Linear may be one.
  std::vector<std::string> packed_linears = {"*"};
  /// Patterns of the keys of config.json that it neither declares nor writes, and that either
  /// change nothing or are read by normalize_config(). Any other key of its own is refused.
  std::vector<std::string> other_keys;
};

/// One architecture, such as BERT: its sizes, its names, and how its layers are assembled. It knows
/// no task. A subclass sets its own defaults in its constructor.
class Family {
 public:
  virtual ~Family() = default;

  virtual Naming naming() const = 0;
  /// `scope` is at Naming::backbone.
  virtual std::unique_ptr<nn::Backbone> backbone(const nn::Scope& scope,
                                                 const nn::Vocabulary& vocabulary) const = 0;
  /// Whether a token sees only those before it.
  virtual bool is_causal() const { return false; }
  /// Whether its batches have "pixel_values". It then has no tokenizer and no vocabulary.
  virtual bool reads_images() const { return false; }
  /// How such a model wants its images, given what a pretrained one's files say.
  virtual images::Preprocessing preprocessing(
      const std::optional<images::Preprocessing>& stored) const {
    return stored.value_or(images::Preprocessing());
  }
  virtual Heads heads() const { return {}; }
  virtual nn::Initializer initializer() const { return {initializer_range}; }

  /// Declares the keys that a recipe's [model] and config.json share. An override calls this first.
  virtual void declare(OptionSet& options);
  /// What config.json must say, if it has the key, for the weights to mean what they do here.
  virtual nlohmann::json fixed_settings() const { return nlohmann::json::object(); }
  /// Rewrites other forms of config.json into the declared keys, or throws an InputError.
  virtual void normalize_config(nlohmann::json& /*stored*/) const {}
  /// Adds to config.json what follows from the declared keys.
  virtual void complete_config(nlohmann::json& /*config*/) const {}

  /// Adapts a pretrained model's weights, which have their own names already, to its sizes.
  virtual void fit_weights(TensorMap& /*stored*/) const {}

  /// The id of the padding, if the config and not the tokenizer decides it.
  virtual std::optional<std::int64_t> padding() const { return {}; }
  /// In tokens.
  virtual std::int64_t longest_sample() const { return max_position_embeddings; }

  /// The model's name for a stored weight. The two names of a tied weight give the same, and what
  /// is computed, such as position_ids, gives an empty one.
  std::string own_name(const std::string& stored) const;
  /// The embeddings, one transformer layer, or the head.
  std::string layer_of(const std::string& parameter) const;

  std::int64_t num_hidden_layers = 12;
  std::int64_t hidden_size = 768;
  std::int64_t num_attention_heads = 12;
  std::int64_t intermediate_size = 3072;
  std::int64_t max_position_embeddings = 512;
  double initializer_range = 0.02;
  /// Whether a language head scores words with the word embeddings. Only `causal_lm` can do
  /// without.
  bool tie_word_embeddings = true;
};

}  // namespace tactus::tasks
