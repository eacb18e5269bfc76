#include "tasks/model_files/pretrained.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <format>
#include <future>
#include <set>
#include <utility>

#include "core/strings.h"
#include "interop/adapters/base_model.h"
#include "interop/adapters/token_layers.h"
#include "tactus/core/errors.h"
#include "tactus/core/log.h"
#include "tactus/weights/weight_matching.h"
#include "tasks/model_files/family_shapes.h"
#include "tasks/model_files/stored_head.h"
#include "weights/lazy_tensor.h"
#include "weights/weight_names.h"

namespace tactus::tasks {
namespace {

// The pooler is left out of models that do not use it.
bool is_of_backbone(const std::string& name, const Naming& names) {
  return name.starts_with(names.backbone + ".") && !name.starts_with(names.backbone + ".pooler.");
}

// Nothing but a file name ties a TensorFlow checkpoint to its config.
void check_layer_count(const TensorMap& weights, const StoredModel& stored, const Family& family) {
  const Naming names = family.naming();
  const nlohmann::json stated = stored.description.json("config.json")[names.layers_key];
  std::set<std::string> layers;
  for (const auto& [name, weight] : weights) {
    if (name.starts_with(std::format("{}.{}.", names.backbone, names.layers))) {
      layers.insert(family.layer_of(name));
    }
  }
  if (stated.is_null() || stated == layers.size()) return;
  throw InputError(std::format("{} has {} layers, and {} says {}", stored.name, layers.size(),
                               stored.description.at("config.json").origin, stated.dump()));
}

// A softmax over outputs that are no rival classes would mean nothing.
void check_problem_type(const detail::ModelDescription& description, const Config& config,
                        const HeadWeights& head) {
  const nlohmann::json type = description.json("config.json")["problem_type"];
  if (type == head.problem_type || (type != "regression" && type != "multi_label_classification")) {
    return;
  }
  const std::string fact =
      std::format("{}: problem_type is {}, with {} outputs", description.at("config.json").origin,
                  type.dump(), head.labels.size());
  if (config.is_for_prediction) throw InputError(fact + ", which is another task");
  log::warning("{}; its head is used for another task", fact);
}

void add_rows_for_new_tokens(TensorMap& stored, const Config& config) {
  const Naming names = config.family->naming();
  const LanguageHeadOptions head = config.family->heads().language;
  const std::int64_t rows = config.vocab_size.value_or(0);
  for (const std::string& name :
       {std::format("{}.{}.weight", names.backbone, names.word_embeddings),
        head.decoder + ".weight", head.bias}) {
    const auto found = stored.find(name);
    if (found != stored.end() && found->second.dim() > 0 && found->second.size(0) < rows) {
      found->second = detail::with_row_count(found->second, rows);
    }
  }
}

std::shared_future<std::string> checksum_when_wanted(const TensorMap& stored) {
  std::shared_future<std::string> checksum =
      std::async(std::launch::deferred, [weights = stored]() mutable {
        return detail::checksum_of_weights(std::exchange(weights, {}));
      });
  // Weights that are in memory must not stay there for it.
  if (std::ranges::none_of(stored, [](const auto& each) { return detail::is_lazy(each.second); })) {
    checksum.wait();
  }
  return checksum;
}

}  // namespace

TensorMap standard_weights(const StoredModel& stored, const Family& family, bool uses_decoder) {
  if (uses_decoder && family.tie_word_embeddings &&
      stored.description.json("config.json")["tie_word_embeddings"] == false) {
    throw InputError(stored.description.at("config.json").origin +
                     ": tie_word_embeddings is false, and only true is supported");
  }
  TensorMap all = stored.weights;
  const Naming names = family.naming();
  const std::string decoder = family.heads().language.decoder;
  const auto is_word_embeddings = [&](const auto& entry) {
    return entry.first.find(names.word_embeddings) != std::string::npos;
  };
  if (!uses_decoder && std::ranges::any_of(all, is_word_embeddings)) {
    std::erase_if(all, [&](const auto& entry) {
      return entry.first.find(decoder + ".") != std::string::npos;
    });
  }

  TensorMap weights = detail::renamed(
      all, stored.name, [&](const std::string& name) { return family.own_name(name); });
  for (const auto& [name, weight] : weights) {
    if (!is_of_backbone(name, names) || !name.ends_with(".weight") || weight.is_floating_point()) {
      continue;
    }
    throw InputError(std::format("{}: {} is quantized, which is not supported", stored.name, name));
  }
  if (stored.format == detail::Source::Format::TensorFlow) {
    check_layer_count(weights, stored, family);
  }
  family.fit_weights(weights);
  return weights;
}

LoadedWeights load_pretrained(const TensorMap& weights, const Config& config,
                              const HeadWeights& head) {
  const std::vector<std::string>& labels = head.labels;
  const std::string name = config.from.to_string();
  const detail::ModelDescription description = detail::describe_source(config.from);
  const auto source = detail::open_source(config.from.locate(detail::ModelSource::Need::Weights),
                                          whole_weights_of(config, description.labels().size()));
  TensorMap stored = source->lazy_weights();
  const std::shared_future<std::string> checksum = checksum_when_wanted(stored);
  stored = standard_weights({name, source->format(), stored, description}, *config.family,
                            head.has_decoder);
  fit_stored_head(stored, description, config, head);
  if (config.grows) add_rows_for_new_tokens(stored, config);

  const WeightMismatch mismatch = detail::compare_weights(weights, stored);
  std::vector<std::string> fresh = mismatch.missing;
  fresh.insert(fresh.end(), mismatch.misshapen.begin(), mismatch.misshapen.end());
  const auto is_needed = [names = config.family->naming()](const std::string& weight) {
    return is_of_backbone(weight, names);
  };
  if (fresh.size() == weights.size() || (config.strict && std::ranges::any_of(fresh, is_needed))) {
    throw InputError(std::format("{} does not fit the model: {}", name, mismatch.describe()));
  }
  if (config.is_for_prediction && !config.is_loaded_over && !fresh.empty()) {
    throw InputError(std::format("{} has not been trained for this task: it lacks {}", name,
                                 detail::brief_list(fresh)));
  }
  detail::copy_weights(weights, stored);
  if (config.is_loaded_over) return {checksum, fresh};
  const auto last = stored.find(head.classifier + ".weight");
  if (labels.size() > 1 && last != stored.end() && last->second.dim() == 2 &&
      last->second.size(0) == std::ssize(labels)) {
    check_problem_type(description, config, head);
  }
  if (!fresh.empty()) log::warning("newly initialised: {}", detail::brief_list(fresh));
  if (!mismatch.unexpected.empty()) {
    log::info("Unused in {}: {}", name, detail::brief_list(mismatch.unexpected));
  }
  return {checksum, fresh};
}

}  // namespace tactus::tasks
