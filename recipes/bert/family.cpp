#include "tactus/bert/family.h"

#include <ATen/ATen.h>
#include <ATen/CPUGeneratorImpl.h>

#include <format>

#include "tactus/bert/encoder.h"
#include "tactus/bert/pretrained.h"
#include "tactus/core/errors.h"
#include "tactus/core/json.h"
#include "tactus/core/log.h"
#include "tactus/core/strings.h"
#include "tactus/pretrained/weight_names.h"
#include "tactus/weights/weight_matching.h"

namespace tactus::bert {
namespace {

using nlohmann::json;

bool names_class(const json& config, const char* ending) {
  const auto first = "/architectures/0"_json_pointer;
  return config.contains(first) && config[first].is_string() &&
         config[first].get<std::string>().ends_with(ending);
}

struct Task {
  const char* architecture;
  Pooler pooler;
  /// The shapes of its weights outside the encoder.
  std::map<std::string, std::vector<std::int64_t>> head;
  /// Of a head that is one linear layer.
  std::int64_t outputs = 0;
};

Task task_of(const TensorMap& weights, const json& stored, const Config& config,
             std::int64_t words) {
  const std::int64_t width = config.hidden_size;
  const auto linear = [&](const char* architecture, Pooler pooler, const std::string& layer) {
    const at::Tensor& weight = weights.at(layer + ".weight");
    const std::int64_t rows = weight.dim() > 0 ? weight.size(0) : 0;
    return Task{architecture,
                pooler,
                {{layer + ".weight", {rows, width}}, {layer + ".bias", {rows}}},
                rows};
  };
  const bool has_pooler = weights.contains("bert.pooler.dense.weight");
  if (weights.contains("classifier.weight")) {
    if (names_class(stored, "TokenClassification") ||
        (!has_pooler && !names_class(stored, "SequenceClassification"))) {
      return linear("BertForTokenClassification", Pooler::Without, "classifier");
    }
    const bool chooses = names_class(stored, "MultipleChoice");
    return linear(chooses ? "BertForMultipleChoice" : "BertForSequenceClassification", Pooler::With,
                  "classifier");
  }
  if (weights.contains("qa_outputs.weight")) {
    return linear("BertForQuestionAnswering", Pooler::Without, "qa_outputs");
  }
  Task task{"BertModel", Pooler::With};
  const bool relates = has_pooler && weights.contains("cls.seq_relationship.weight");
  if (relates) task = linear("BertForNextSentencePrediction", Pooler::With, "cls.seq_relationship");
  if (!weights.contains("cls.predictions.transform.dense.weight")) return task;
  task.head.insert({{"cls.predictions.bias", {words}},
                    {"cls.predictions.transform.dense.weight", {width, width}},
                    {"cls.predictions.transform.dense.bias", {width}},
                    {"cls.predictions.transform.LayerNorm.weight", {width}},
                    {"cls.predictions.transform.LayerNorm.bias", {width}}});
  return {relates ? "BertForPreTraining" : "BertForMaskedLM",
          relates ? Pooler::With : Pooler::Without, task.head};
}

// Tensors that have a shape and no memory.
TensorMap expected_weights(Config config, std::int64_t words, const Task& task) {
  config.weights_on = c10::kMeta;
  TensorMap expected;
  for (const auto& each : Encoder(config, words, 0, task.pooler).named_parameters()) {
    expected["bert." + each.key()] = each.value();
  }
  for (const auto& [name, shape] : task.head) expected[name] = at::empty(shape, c10::kMeta);
  return expected;
}

// transformers' BertModel always has one.
void add_pooler(TensorMap& weights, const Config& config) {
  if (weights.contains("bert.pooler.dense.weight")) return;
  const at::ScalarType type = weights.at("bert.embeddings.word_embeddings.weight").scalar_type();
  weights["bert.pooler.dense.weight"] =
      at::empty({config.hidden_size, config.hidden_size})
          .normal_(0, config.initializer_range, at::detail::createCPUGenerator(0))
          .to(type);
  weights["bert.pooler.dense.bias"] = at::zeros({config.hidden_size}, type);
  log::warning("newly initialised: the pooler, which transformers' BertModel must have");
}

json config_for(json stored, const Config& config, const Task& task) {
  stored.update(config.to_json());
  if (config.is_plain()) stored["architectures"] = {task.architecture};
  if (!names_class(stored, "Classification") || std::ssize(stored["id2label"]) == task.outputs) {
    return stored;
  }
  stored["id2label"] = stored["label2id"] = json::object();
  for (std::int64_t id = 0; id < task.outputs; ++id) {
    stored["id2label"][std::to_string(id)] = std::format("LABEL_{}", id);
    stored["label2id"][std::format("LABEL_{}", id)] = id;
  }
  return stored;
}

bool looks_like_bert(const TensorMap& weights) {
  return std::ranges::any_of(weights, [](const auto& entry) {
    return standard_name(detail::plain_name(entry.first)) ==
           "bert.encoder.layer.0.attention.self.query.weight";
  });
}

}  // namespace

std::string Family::model_type(const detail::ModelDescription& description) const {
  if (!description.has("config.json")) return "bert_mlm";
  Config::described_by(description);
  json config = description.json("config.json");
  if (description.is_class("TokenClassification")) return "bert_tagger";
  if (!description.is_class("SequenceClassification")) return "bert_mlm";
  if (config["problem_type"] == "multi_label_classification") {
    throw InputError(description.at("config.json").origin +
                     ": problem_type is \"multi_label_classification\", which is not supported");
  }
  return config["id2label"].size() == 1 || config["num_labels"] == 1 ? "bert_regressor"
                                                                     : "bert_classifier";
}

std::optional<detail::ModelFolder> Family::convert(const Conversion& conversion) const {
  const auto& [source, format, stored, description, encoder_only] = conversion;
  const bool has_config = description.has("config.json");
  if (!looks_like_bert(stored) && (!has_config || format == detail::Source::Format::DeepSpeed)) {
    return {};
  }
  if (!has_config) {
    throw InputError(source +
                     ": no config.json or bert_config.json is beside it; name one with --config");
  }
  Config config = Config::described_by(description);
  const StoredModel model{source, format, stored, description};
  TensorMap weights = standard_weights(model, /*uses_decoder=*/false);
  const auto embeddings = weights.find("bert.embeddings.word_embeddings.weight");
  if (embeddings == weights.end() || embeddings->second.dim() != 2 ||
      embeddings->second.numel() == 0) {
    throw InputError(source + " does not fit its config: it has no word embeddings");
  }
  const std::int64_t words = config.vocab_size.value_or(embeddings->second.size(0));
  config.vocab_size = words;

  const json original = description.json("config.json");
  const Task task =
      encoder_only ? Task{"BertModel", Pooler::With} : task_of(weights, original, config, words);
  const bool has_its_width = embeddings->second.size(1) == config.hidden_size;
  if (task.head.contains("cls.predictions.bias")) {
    weights = standard_weights(model, /*uses_decoder=*/true);
  }
  if (task.head.empty() && has_its_width) {
    add_pooler(weights, config);
  }
  WeightMismatch mismatch = detail::compare_weights(expected_weights(config, words, task), weights);
  const std::vector<std::string> unused = std::exchange(mismatch.unexpected, {});
  if (!mismatch.empty()) {
    throw InputError(std::format("{} does not fit its config: {}", source, mismatch.describe()));
  }
  if (!unused.empty()) {
    log::warning("left out, as {} has no use for them: {}", task.architecture,
                 detail::brief_list(unused));
  }
  for (const std::string& name : unused) weights.erase(name);

  detail::ModelFolder folder{
      .files = {{"config.json", detail::json_text(config_for(original, config, task))}}};
  const std::size_t prefix = task.head.empty() ? std::string_view("bert.").size() : 0;
  for (const auto& [name, weight] : weights) folder.weights[name.substr(prefix)] = weight;
  return folder;
}

}  // namespace tactus::bert
