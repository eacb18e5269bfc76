#include "tactus/bert/pretrained.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <format>
#include <set>

#include "tactus/bert/encoder.h"
#include "tactus/core/errors.h"
#include "tactus/core/log.h"
#include "tactus/core/strings.h"
#include "tactus/pretrained/weight_names.h"
#include "tactus/weights/weight_matching.h"

namespace tactus::bert {
namespace {

// The pooler is left out of models that do not use it.
bool is_of_encoder(const std::string& name) {
  return name.starts_with("bert.") && !name.starts_with("bert.pooler.");
}

// Nothing but a file name ties a TensorFlow checkpoint to its config.
void check_layer_count(const TensorMap& weights, const StoredModel& stored) {
  const nlohmann::json stated = stored.description.json("config.json")["num_hidden_layers"];
  std::set<std::string> layers;
  for (const auto& [name, weight] : weights) {
    if (name.starts_with("bert.encoder.layer.")) layers.insert(layer_of(name));
  }
  if (stated.is_null() || stated == layers.size()) return;
  throw InputError(std::format("{} has {} layers, and {} says {}", stored.name, layers.size(),
                               stored.description.at("config.json").origin, stated.dump()));
}

// The rows of a stored head follow their classes' names, if those are the same in another order.
// False if they are taken for classes of other names.
bool match_classes(TensorMap& stored, const std::vector<std::string>& theirs,
                   const std::vector<std::string>& ours) {
  if (ours.size() < 2 || theirs.size() != ours.size() || theirs == ours) return true;
  std::map<std::string, std::int64_t> row_of;
  for (std::int64_t row = 0; row < std::ssize(theirs); ++row) row_of[theirs[row]] = row;
  std::vector<std::int64_t> rows;
  for (const std::string& name : ours) {
    if (row_of.contains(name)) rows.push_back(row_of[name]);
  }
  for (auto& [name, weight] : stored) {
    if (!name.starts_with("classifier.") || weight.dim() == 0 ||
        weight.size(0) != std::ssize(ours)) {
      continue;
    }
    if (rows.size() < ours.size()) return false;
    weight = weight.index_select(0, at::tensor(rows));
  }
  return true;
}

// Their outputs are no rival classes, so a softmax over them would mean nothing.
void check_problem_type(const detail::ModelDescription& description, const Config& config) {
  const nlohmann::json type = description.json("config.json")["problem_type"];
  if (type != "regression" && type != "multi_label_classification") return;
  const std::string fact =
      std::format("{}: problem_type is {}, with {} outputs", description.at("config.json").origin,
                  type.dump(), std::max<std::size_t>(2, description.labels().size()));
  if (config.is_for_prediction) throw InputError(fact + ", which is not supported");
  log::warning("{}; its head is used as that of a classifier", fact);
}

}  // namespace

std::string standard_name(const std::string& plain) {
  static const std::map<std::string, std::string> aliases = {
      {"cls.predictions.decoder.weight", "bert.embeddings.word_embeddings.weight"},
      {"cls.predictions.decoder.bias", "cls.predictions.bias"},
      // Those of Google's TensorFlow code.
      {"cls.predictions.output_bias", "cls.predictions.bias"},
      {"cls.seq_relationship.output_weights", "cls.seq_relationship.weight"},
      {"cls.seq_relationship.output_bias", "cls.seq_relationship.bias"},
      {"cls.squad.output_weights", "qa_outputs.weight"},
      {"cls.squad.output_bias", "qa_outputs.bias"},
      {"output_weights", "classifier.weight"},
      {"output_bias", "classifier.bias"}};

  std::string name = plain;
  // Composer and Lightning hold the model in one of their own.
  while (name.starts_with("model.")) name.erase(0, name.find('.') + 1);
  if (detail::matches_any({"embeddings.*", "encoder.layer.*", "pooler.*"}, name)) {
    name.insert(0, "bert.");
  }
  if (detail::matches_any({"bert.embeddings.position_ids", "bert.embeddings.token_type_ids"},
                          name)) {
    return {};
  }
  if (detail::matches("bert.embeddings.*_embeddings", name)) return name + ".weight";
  return aliases.contains(name) ? aliases.at(name) : name;
}

TensorMap standard_weights(const StoredModel& stored, bool uses_decoder) {
  if (uses_decoder && stored.description.json("config.json")["tie_word_embeddings"] == false) {
    throw InputError(stored.description.at("config.json").origin +
                     ": tie_word_embeddings is false, and only true is supported");
  }
  TensorMap all = stored.weights;
  const auto has = [](const char* part) {
    return [part](const auto& entry) { return entry.first.find(part) != std::string::npos; };
  };
  if (!uses_decoder && std::ranges::any_of(all, has("word_embeddings"))) {
    std::erase_if(all, has("cls.predictions.decoder."));
  }

  TensorMap weights = detail::renamed(all, stored.name, standard_name);
  for (const auto& [name, weight] : weights) {
    if (!is_of_encoder(name) || !name.ends_with(".weight") || weight.is_floating_point()) continue;
    throw InputError(std::format("{}: {} is quantized, which is not supported", stored.name, name));
  }
  if (stored.format == detail::Source::Format::TensorFlow) check_layer_count(weights, stored);
  return weights;
}

void load_pretrained(const TensorMap& weights, const Config& config,
                     const std::vector<std::string>& labels) {
  const std::string name = config.from.to_string();
  const auto source = detail::open_source(config.from.locate(detail::ModelSource::Need::Weights));
  const detail::ModelDescription description = detail::describe_source(config.from);
  TensorMap stored = standard_weights({name, source->format(), source->weights(), description},
                                      weights.contains("cls.predictions.bias"));
  const std::vector<std::string> stored_labels = description.labels();
  const bool has_other_classes = !match_classes(stored, stored_labels, labels);

  const WeightMismatch mismatch = detail::compare_weights(weights, stored);
  std::vector<std::string> fresh = mismatch.missing;
  fresh.insert(fresh.end(), mismatch.misshapen.begin(), mismatch.misshapen.end());
  if (fresh.size() == weights.size() ||
      (config.strict && std::ranges::any_of(fresh, is_of_encoder))) {
    throw InputError(std::format("{} does not fit the model: {}", name, mismatch.describe()));
  }
  if (config.is_for_prediction && !fresh.empty()) {
    throw InputError(std::format("{} has not been trained for this task: it lacks {}", name,
                                 detail::brief_list(fresh)));
  }
  detail::copy_weights(weights, stored);
  if (config.is_loaded_over) return;
  const auto head = stored.find("classifier.weight");
  if (labels.size() > 1 && head != stored.end() && head->second.dim() == 2 &&
      head->second.size(0) == std::ssize(labels)) {
    check_problem_type(description, config);
  }
  if (has_other_classes) {
    log::warning("taking the stored classes {} for {}, in that order",
                 detail::brief_list(stored_labels), detail::brief_list(labels));
  }
  if (!fresh.empty()) log::warning("newly initialised: {}", detail::brief_list(fresh));
  if (!mismatch.unexpected.empty()) {
    log::info("Unused in {}: {}", name, detail::brief_list(mismatch.unexpected));
  }
}

}  // namespace tactus::bert
