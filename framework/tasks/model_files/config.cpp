#include "tactus/tasks/config.h"

#include <format>

#include "tactus/core/errors.h"

#include "interop/import/source.h"
#include "tasks/model_files/config_file.h"
#include "tasks/model_files/image_files.h"

namespace tactus::tasks {
namespace {

namespace fs = std::filesystem;
using detail::Value;

void take_sizes_left_out(Config& config, Review& review) {
  // The number of heads is the one size that no weight's shape would contradict.
  const std::string heads_key = config.family->naming().heads_key;
  const std::string source = config.from.to_string();
  const detail::ModelDescription description = detail::describe_source(config.from);
  if (!description.has("config.json")) {
    detail::open_source(config.from.locate(detail::ModelSource::Need::Weights));
    if (heads_key.empty() || review.given(heads_key)) return;
    throw InputError(
        std::format("{}: no config.json or bert_config.json is beside it; add one, or give the "
                    "sizes in a recipe's [model], {} included",
                    source, heads_key));
  }
  read_config_file(config, description, [&](const std::string& key) { return !review.given(key); });
  const nlohmann::json heads = supported_config(config, description)[heads_key];
  if (config.weights && !heads.is_null() && heads != config.family->num_attention_heads) {
    review.fail(heads_key, std::format("the weights of {} need {}", source, heads.dump()));
  }
}

// Shapes do not show these, so another program's weights would load and mean something else.
void check_against_loaded(const Config& config, const std::vector<std::string>& keys,
                          Review& review) {
  const Value* const from = review.recipe().find("load.from");
  if (from == nullptr) return;
  fs::path source;
  try {
    source = detail::on_disk(detail::OptionType<fs::path>::read(*from));
  } catch (const InputError&) {
    return;  // a run that has its own checkpoint does not need it, and any other reports it
  }
  if (!detail::is_foreign(source)) return;
  const detail::ModelDescription description = detail::describe_source(source);
  if (!description.has("config.json")) return;
  const nlohmann::json stored = supported_config(config, description);
  const nlohmann::json own = config_json(config);
  for (const std::string& key : keys) {
    if (!stored.contains(key) || stored[key] == own[key]) continue;
    review.fail(key, std::format("the weights of {} need {}", source.string(), stored[key].dump()));
  }
}

void check_sample_lengths(const Family& family, Review& review) {
  const std::int64_t positions = family.longest_sample();
  const std::int64_t reserved = family.max_position_embeddings - positions;
  std::vector<const Value*> tables = {review.recipe().find("data.train")};
  if (const Value* const evaluators = review.recipe().find("evaluators")) {
    for (const Value& evaluator : evaluators->items) tables.push_back(&evaluator);
  }
  for (const Value* const table : tables) {
    const Value* const length = table != nullptr ? table->find("max_length") : nullptr;
    if (length == nullptr || detail::OptionType<std::int64_t>::read(*length) <= positions) continue;
    review.fail_at(*length, std::format("expected at most model.{}{} ({}), got {}",
                                        family.naming().positions_key,
                                        reserved > 0 ? std::format(" - {}", reserved) : "",
                                        positions, length->describe()));
  }
}

}  // namespace

Config Config::of_pretrained(std::shared_ptr<Family> family, const fs::path& source) {
  const detail::ModelDescription description = detail::describe_source(source);
  if (!description.has("config.json")) {
    throw InputError(source.string() + ": it has no config.json");
  }
  Config config = described_by(std::move(family), description);
  config.from = source;
  config.preprocessing = preprocessing_of(*config.family, description);
  return config;
}

std::unique_ptr<nn::Backbone> Config::backbone(const nn::Scope& model,
                                               const nn::Vocabulary& vocabulary) const {
  std::unique_ptr<nn::Backbone> built =
      family->backbone(model / family->naming().backbone, vocabulary);
  if (alibi) built->use_alibi();
  if (gated) built->add_gates(/*begin_open=*/false);
  return built;
}

void Config::declare(OptionSet& options) {
  options
      .add("from", from,
           "A pretrained model: a name on the Hugging Face hub, or a checkpoint of Tactus, "
           "transformers, `torch.save`, TensorFlow or DeepSpeed. It also gives the sizes left "
           "out here.")
      .formerly([this] { ignores_unknown_keys = true; });
  options.add("weights", weights, "`false` takes only the config and the tokenizer of `from`.");
  options.add("strict", strict,
              "Refuse a `from` that lacks a weight of the encoder, or has it in another shape.");
  declare_sizes(*this, options);
  options.add_choice("position_init", position_init, {"normal", "sinusoidal"},
                     "How new learnt positions begin. From sinusoids, a masked LM learns to use a "
                     "word's neighbours much sooner. Rotary positions have no weights.");
  options.add("recompute_attention", recomputation.attention,
              "Keep no attention weights or dropout masks for the backward pass. The fused kernels "
              "never do.");
  options.add("recompute_gelu", recomputation.activation,
              "Compute each GELU or SwiGLU again in the backward pass.");
  options.add("recompute_layers", recomputation.blocks,
              "Keep only each layer's input, and compute the layer again in the backward pass.");
  if (!family) return;

  const Naming names = family->naming();
  // If `from` cannot be read, the sizes are the family's defaults, and nothing can be held to them.
  const auto knows_sizes = std::make_shared<bool>(false);
  options.review({"from"}, [this, knows_sizes](Review& review) {
    if (!from.empty()) take_sizes_left_out(*this, review);
    *knows_sizes = true;
  });
  std::vector<std::string> shapeless = names.shapeless_keys;
  if (!names.heads_key.empty()) shapeless.insert(shapeless.begin(), names.heads_key);
  options.review(shapeless, [this, shapeless](Review& review) {
    check_against_loaded(*this, shapeless, review);
  });
  options.review({names.heads_key, names.width_key}, [this, names](Review& review) {
    if (family->hidden_size % family->num_attention_heads == 0) return;
    review.fail(names.heads_key,
                std::format("expected a divisor of {} ({}), got {}", names.width_key,
                            family->hidden_size, family->num_attention_heads));
  });
  if (names.positions_key.empty()) return;
  options.review({names.positions_key}, [this, knows_sizes](Review& review) {
    if (*knows_sizes) check_sample_lengths(*family, review);
  });
}

}  // namespace tactus::tasks
