#include "tasks/model_files/conversion.h"

#include <ATen/ATen.h>
#include <ATen/CPUGeneratorImpl.h>

#include <format>

#include "core/json.h"
#include "core/strings.h"
#include "tactus/core/errors.h"
#include "tactus/core/log.h"
#include "tactus/weights/weight_matching.h"
#include "tasks/model_files/config_file.h"
#include "tasks/model_files/stored_task.h"
#include "weights/weight_names.h"

namespace tactus::tasks {
namespace {

/// One of a family's classes in transformers.
struct ModelClass {
  std::string suffix = "Model";
  bool has_language_head = false;
  std::optional<ClassifierHeadOptions> classifier;
  std::int64_t outputs = 0;

  bool is_bare() const { return !has_language_head && !classifier; }
};

ModelClass class_of(const TensorMap& weights, const StoredModel& stored, const Family& family) {
  const Heads heads = family.heads();
  const auto has = [&](const std::string& layer) { return weights.contains(layer + ".weight"); };
  const auto is_whole = [&](const ClassifierHeadOptions& head) {
    return has(head.output) && (head.projection.dense.empty() || has(head.projection.dense));
  };
  const auto with = [&](const std::string& suffix, const ClassifierHeadOptions& head) {
    const at::Tensor& weight = weights.at(head.output + ".weight");
    return ModelClass{suffix, false, head, weight.dim() > 0 ? weight.size(0) : 0};
  };
  if (family.reads_images()) {
    return is_whole(heads.sequence) ? with("ForImageClassification", heads.sequence) : ModelClass();
  }
  const std::vector<std::pair<std::string, ClassifierHeadOptions>> classifiers = {
      {"SequenceClassification", heads.sequence},
      {"TokenClassification", heads.token},
      {"QuestionAnswering", heads.answer_span},
      {"MultipleChoice", heads.sequence}};
  for (const auto& [name, head] : classifiers) {
    if (stored.description.is_class(name) && has(head.output)) return with("For" + name, head);
  }
  if (stored.description.is_class("MultipleChoice") && has(heads.token.output)) {
    throw InputError(
        stored.name +
        ": this family's multiple-choice head is not supported; --encoder-only leaves it out");
  }
  for (const auto& [name, head] : classifiers) {
    if (is_whole(head)) return with("For" + name, head);
  }

  if (family.is_causal()) {
    // A tied decoder leaves no weight to tell by.
    const bool is_bare = stored.description.is_class(family.naming().class_prefix + "Model");
    return is_bare ? ModelClass() : ModelClass{family.naming().causal_lm_suffix, true};
  }
  ModelClass found;
  if (heads.next_sentence && is_whole(*heads.next_sentence)) {
    found = with("ForNextSentencePrediction", *heads.next_sentence);
  }
  if (has(heads.language.transform.dense)) {
    found.has_language_head = true;
    found.suffix = found.classifier ? "ForPreTraining" : "ForMaskedLM";
  }
  return found;
}

// Tensors that have a shape and no memory.
TensorMap expected_weights(const Config& config, std::int64_t words,
                           const ModelClass& model_class) {
  const Family& family = *config.family;
  torch::nn::Module model;
  const nn::Scope scope(model, {.device = c10::kMeta});
  const auto backbone = config.backbone(scope, {words, family.padding().value_or(0)});
  const std::int64_t width = backbone->width();
  if (model_class.has_language_head) {
    std::ignore = LanguageHead(scope, backbone->word_embeddings(), family.heads().language,
                               family.tie_word_embeddings);
  }
  if (model_class.classifier) {
    std::ignore = ClassifierHead(scope, width, model_class.outputs, *model_class.classifier);
  }
  if (model_class.is_bare() && family.naming().has_pooler) {
    scope.linear(family.naming().backbone + ".pooler.dense", width, width);
  }

  TensorMap expected;
  for (const auto& each : model.named_parameters()) expected[each.key()] = each.value();
  for (const auto& each : model.named_buffers()) expected[each.key()] = each.value();
  return expected;
}

void add_pooler(TensorMap& weights, const Family& family, at::ScalarType type) {
  const Naming names = family.naming();
  const std::string pooler = names.backbone + ".pooler.dense";
  if (!names.has_pooler || weights.contains(pooler + ".weight")) return;
  weights[pooler + ".weight"] =
      at::empty({family.hidden_size, family.hidden_size})
          .normal_(0, family.initializer_range, at::detail::createCPUGenerator(0))
          .to(type);
  weights[pooler + ".bias"] = at::zeros({family.hidden_size}, type);
  log::warning("newly initialised: the pooler, which transformers' {}Model must have",
               names.class_prefix);
}

nlohmann::json config_for(nlohmann::json stored, const Config& config,
                          const ModelClass& model_class) {
  stored.erase(kStoredTaskKey);
  stored.update(config_json(config));
  if (!config.is_plain()) return stored;
  stored["architectures"] = {config.family->naming().class_prefix + model_class.suffix};
  if (!model_class.suffix.ends_with("Classification") ||
      std::ssize(stored["id2label"]) == model_class.outputs) {
    return stored;
  }
  stored.erase("num_labels");
  stored["id2label"] = stored["label2id"] = nlohmann::json::object();
  for (std::int64_t id = 0; id < model_class.outputs; ++id) {
    stored["id2label"][std::to_string(id)] = std::format("LABEL_{}", id);
    stored["label2id"][std::format("LABEL_{}", id)] = id;
  }
  return stored;
}

// The word embeddings, or the first weight of what a family that reads images has in their place.
at::Tensor embeddings_in(const TensorMap& weights, const StoredModel& stored,
                         const Family& family) {
  const Naming names = family.naming();
  const bool has_words = !family.reads_images();
  const std::string start = std::format(
      "{}.{}", names.backbone, has_words ? names.word_embeddings + ".weight" : names.embeddings);
  for (const auto& [name, weight] : weights) {
    const bool fits = has_words ? name == start && weight.dim() == 2
                                : name.starts_with(start) && weight.dim() > 0;
    if (fits && weight.numel() > 0) return weight;
  }
  throw InputError(std::format("{} does not fit its config: it has no {}embeddings", stored.name,
                               has_words ? "word " : ""));
}

// By its first layer, since many programs have some "embeddings".
bool has_weights_of(const TensorMap& weights, const std::shared_ptr<Family>& family) {
  const Naming names = family->naming();
  family->num_hidden_layers = 1;
  const TensorMap expected = expected_weights({family}, family->padding().value_or(0) + 1, {});
  return std::ranges::any_of(weights, [&](const auto& entry) {
    const std::string name = family->own_name(detail::plain_name(entry.first));
    return name.starts_with(std::format("{}.{}.", names.backbone, names.layers)) &&
           expected.contains(name);
  });
}

}  // namespace

std::optional<detail::ModelFolder> convert(const StoredModel& stored, const Families& families,
                                           bool encoder_only) {
  const bool has_config = stored.description.has("config.json");
  const auto fits = [&](const Families::Entry& entry) {
    return has_weights_of(stored.weights, entry.make());
  };
  const bool may_be_any_model = !has_config || stored.format == detail::Source::Format::DeepSpeed;
  if (families.entries().empty() ||
      (may_be_any_model && std::ranges::none_of(families.entries(), fits))) {
    return {};
  }
  if (!has_config) {
    throw InputError(stored.name +
                     ": no config.json or bert_config.json is beside it; name one with --config");
  }
  Config config = described_by(families.of(stored.description).make(), stored.description);
  const Family& family = *config.family;
  const Naming names = family.naming();
  TensorMap weights = standard_weights(stored, family, /*uses_decoder=*/false);
  const at::Tensor embeddings = embeddings_in(weights, stored, family);
  const std::int64_t words = config.vocab_size.value_or(embeddings.size(0));
  config.vocab_size = words;
  const ModelClass model_class = encoder_only ? ModelClass() : class_of(weights, stored, family);
  // Only the task knows its weights, and its checkpoints are as they should be already.
  if (!encoder_only && stored_task(stored.description)) {
    return detail::ModelFolder{stored.weights,
                               {{"config.json", stored.description.at("config.json").contents}}};
  }
  if (model_class.has_language_head) {
    weights = standard_weights(stored, family, /*uses_decoder=*/true);
  }
  if (model_class.is_bare() && embeddings.size(-1) == family.hidden_size) {
    add_pooler(weights, family, embeddings.scalar_type());
  }
  WeightMismatch mismatch =
      detail::compare_weights(expected_weights(config, words, model_class), weights);
  const std::vector<std::string> unused = std::exchange(mismatch.unexpected, {});
  if (!mismatch.empty()) {
    throw InputError(
        std::format("{} does not fit its config: {}", stored.name, mismatch.describe()));
  }
  if (!unused.empty()) {
    log::warning("left out, as {}{} has no use for them: {}", names.class_prefix,
                 model_class.suffix, detail::brief_list(unused));
  }
  for (const std::string& name : unused) weights.erase(name);

  const nlohmann::json written =
      config_for(stored.description.json("config.json"), config, model_class);
  detail::ModelFolder folder{.files = {{"config.json", detail::json_text(written)}}};
  const std::size_t prefix = model_class.is_bare() ? names.backbone.size() + 1 : 0;
  for (const auto& [name, weight] : weights) folder.weights[name.substr(prefix)] = weight;
  return folder;
}

}  // namespace tactus::tasks
