#include "tactus/bert/config.h"

#include <format>

#include "tactus/core/errors.h"
#include "tactus/core/json.h"
#include "tactus/pretrained/source.h"

namespace tactus::bert {
namespace {

namespace fs = std::filesystem;
using detail::Value;

constexpr const char* kVariantType = "tactus-bert";

void read_variant(Config& config, const nlohmann::json& stored) {
  const auto says = [&](const char* key, const char* value) {
    return stored.contains(key) && stored[key] == value;
  };
  if (!says("model_type", kVariantType)) return;
  config.alibi = says("position_embedding_type", "alibi");
  config.gated = says("hidden_act", "geglu");
}

// What config.json must say, if it has the key, for the weights to mean what they do here.
nlohmann::ordered_json architecture(const Config& config) {
  // Under another type, transformers does not take a changed model for its own BERT.
  return {{"model_type", config.is_plain() ? "bert" : kVariantType},
          {"hidden_act", config.gated ? "geglu" : "gelu"},
          {"position_embedding_type", config.alibi ? "alibi" : "absolute"},
          {"is_decoder", false},
          {"add_cross_attention", false},
          {"pruned_heads", nlohmann::ordered_json::object()},
          {"quantization_config", nullptr}};
}

// The keys that are also those of config.json.
void declare_numbers(Config& config, OptionSet& options) {
  const auto add_size = [&](const char* key, auto& field, const char* help,
                            double most) -> Option& {
    return options.add(key, field, help).at_least(1).at_most(most).fixed();
  };
  add_size("vocab_size", config.vocab_size, "Rows of the word embeddings.", 1e7)
      .by_default("the tokenizer's");
  add_size("num_hidden_layers", config.num_hidden_layers, "Transformer layers.", 1000);
  add_size("hidden_size", config.hidden_size, "The width of each token's vector.", 65536);
  add_size("num_attention_heads", config.num_attention_heads, "It must divide `hidden_size`.",
           1024);
  add_size("intermediate_size", config.intermediate_size,
           "The width inside the feed-forward blocks.", 262144);
  add_size("max_position_embeddings", config.max_position_embeddings, "The longest sequence.",
           65536);
  add_size("type_vocab_size", config.type_vocab_size, "Kinds of segment.", 1024);
  options
      .add("hidden_dropout_prob", config.hidden_dropout_prob,
           "Dropout after the embeddings and each block.")
      .at_least(0)
      .below(1);
  options
      .add("attention_probs_dropout_prob", config.attention_probs_dropout_prob,
           "Dropout on the attention weights.")
      .at_least(0)
      .below(1);
  options
      .add("initializer_range", config.initializer_range, "The standard deviation of new weights.")
      .above(0)
      .fixed();
  options.add("layer_norm_eps", config.layer_norm_eps, "Added to the variance in LayerNorm.")
      .above(0)
      .fixed();
}

// Reads the keys that `wanted` accepts from config.json, under the recipe's limits.
void read_config_file(Config& config, const detail::ModelDescription& description,
                      const std::function<bool(const std::string&)>& wanted) {
  const fs::path file = description.at("config.json").origin;
  const nlohmann::json stored = description.json("config.json");
  read_variant(config, stored);
  const nlohmann::ordered_json supported = architecture(config);
  for (const auto& [key, value] : supported.items()) {
    if (!stored.contains(key) || stored[key] == nlohmann::json(value)) continue;
    throw InputError(std::format("{}: {} is {}, and only {} is supported", file.string(), key,
                                 stored[key].dump(), value.dump()));
  }

  OptionSet options;
  declare_numbers(config, options);
  Value table;
  for (const std::string& key : options.keys()) {
    if (!stored.contains(key) || !wanted(key)) continue;
    Value& value = table.set(key, {.content = stored[key].dump(), .where = {file.string()}});
    if (stored[key].is_number()) value.content = stored[key].get<double>();
  }
  detail::Problems problems;
  options.read(table, "config.json", problems);
  problems.throw_if_any();
}

void take_sizes_left_out(Config& config, Review& review) {
  // The number of heads is the one size that no weight's shape would contradict.
  const std::string source = config.from.to_string();
  const detail::ModelDescription description = detail::describe_source(config.from);
  if (!description.has("config.json")) {
    detail::open_source(config.from.locate(detail::ModelSource::Need::Weights));
    if (review.given("num_attention_heads")) return;
    throw InputError(source +
                     ": no config.json or bert_config.json is beside it; add one, or give the "
                     "sizes in a recipe's [model], num_attention_heads included");
  }
  read_config_file(config, description, [&](const std::string& key) { return !review.given(key); });
  if (const std::int64_t heads = Config::described_by(description).num_attention_heads;
      config.weights && heads != config.num_attention_heads) {
    review.fail("num_attention_heads", std::format("the weights of {} need {}", source, heads));
  }
}

// Shapes do not show these, so another program's weights would load and mean something else.
void check_against_loaded(const Config& config, Review& review) {
  const Value* const from = review.recipe().find("load.from");
  if (from == nullptr) return;
  const fs::path source = detail::OptionType<fs::path>::read(*from);
  if (!detail::is_foreign(source)) return;
  const detail::ModelDescription description = detail::describe_source(source);
  if (!description.has("config.json")) return;
  const Config stored = Config::described_by(description);
  if (stored.num_attention_heads == config.num_attention_heads &&
      stored.layer_norm_eps == config.layer_norm_eps) {
    return;
  }
  throw InputError(std::format("the weights of {} need {} heads, and a layer_norm_eps of {}",
                               source.string(), stored.num_attention_heads, stored.layer_norm_eps));
}

void check_sample_lengths(std::int64_t positions, Review& review) {
  std::vector<const Value*> tables = {review.recipe().find("data.train")};
  if (const Value* const evaluators = review.recipe().find("evaluators")) {
    for (const Value& evaluator : evaluators->items) tables.push_back(&evaluator);
  }
  for (const Value* const table : tables) {
    const Value* const length = table != nullptr ? table->find("max_length") : nullptr;
    if (length == nullptr || detail::OptionType<std::int64_t>::read(*length) <= positions) continue;
    review.fail_at(*length,
                   std::format("expected at most model.max_position_embeddings ({}), got {}",
                               positions, length->describe()));
  }
}

}  // namespace

Config Config::described_by(const detail::ModelDescription& description) {
  Config config;
  read_config_file(config, description, [](const std::string&) { return true; });
  if (config.hidden_size % config.num_attention_heads == 0) return config;
  throw InputError(description.at("config.json").origin +
                   ": num_attention_heads does not divide hidden_size");
}

Config Config::of_pretrained(const fs::path& source) {
  const detail::ModelDescription description = detail::describe_source(source);
  if (!description.has("config.json")) {
    throw InputError(source.string() + ": it has no config.json");
  }
  Config config = described_by(description);
  config.from = source;
  return config;
}

void Config::take_variant_of(const detail::ModelDescription& checkpoint) {
  // A model that is loaded from elsewhere first must keep the form of those weights.
  if (from.empty()) read_variant(*this, checkpoint.json("config.json"));
}

nlohmann::json Config::to_json() const {
  Config copy = *this;
  OptionSet options;
  declare_numbers(copy, options);
  nlohmann::json json = architecture(*this);
  for (const char* const key : {"add_cross_attention", "pruned_heads", "quantization_config"}) {
    json.erase(key);
  }
  json["tie_word_embeddings"] = true;
  const Value values = options.write();
  for (const Value& value : values.items) {
    const auto* const integer = value.as<std::int64_t>();
    json[value.key] =
        integer != nullptr ? nlohmann::json(*integer) : nlohmann::json(*value.as<double>());
  }
  return json;
}

void Config::declare(OptionSet& options) {
  options.add("from", from,
              "A pretrained model: a name on the Hugging Face hub, or a checkpoint of Tactus, "
              "transformers, `torch.save`, TensorFlow or DeepSpeed. It also gives the sizes left "
              "out here.");
  options.add("weights", weights, "`false` takes only the config and the tokenizer of `from`.");
  options.add("strict", strict,
              "Refuse a `from` that lacks a weight of the encoder, or has it in another shape.");
  declare_numbers(*this, options);
  options.add("recompute_attention", recompute_attention,
              "Keep no attention weights or dropout masks for the backward pass. The fused kernels "
              "never do.");
  options.add("recompute_gelu", recompute_gelu, "Compute each GELU again in the backward pass.");
  options.add("recompute_layers", recompute_layers,
              "Keep only each layer's input, and compute the layer again in the backward pass.");
  options.review({"from"}, [this](Review& review) {
    if (!from.empty()) take_sizes_left_out(*this, review);
  });
  options.review({"num_attention_heads", "layer_norm_eps"},
                 [this](Review& review) { check_against_loaded(*this, review); });
  options.review({"num_attention_heads", "hidden_size"}, [this](Review& review) {
    if (hidden_size % num_attention_heads == 0) return;
    review.fail("num_attention_heads", std::format("expected a divisor of hidden_size ({}), got {}",
                                                   hidden_size, num_attention_heads));
  });
  options.review({"max_position_embeddings"},
                 [this](Review& review) { check_sample_lengths(max_position_embeddings, review); });
}

}  // namespace tactus::bert
