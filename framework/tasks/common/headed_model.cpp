#include "tactus/tasks/headed_model.h"

#include <ATen/ATen.h>

#include "core/json.h"
#include "core/strings.h"
#include "tasks/model_files/token_files.h"

namespace tactus::tasks {
namespace {

ClassifierHeadOptions with_dropout(ClassifierHeadOptions head, std::optional<double> dropout) {
  head.dropout = dropout.value_or(head.dropout);
  return head;
}

}  // namespace

void HeadedOptions::declare(OptionSet& options) {
  config.declare(options);
  options.add("classifier_dropout", classifier_dropout, "Dropout before the last layer.")
      .at_least(0)
      .below(1)
      .by_default("that of `from`, or else the family's");
}

void HeadedOptions::declare_matching(OptionSet& options) {
  options.add("new_head", new_head, "Take neither the classes nor the last layer of `from`.");
  options
      .add_choice(
          "match_classes", match_classes, {"name", "order"},
          "`order` lets equally many classes of other names stand for the model's: those of "
          "`from`, of a teacher, or in a file's metadata.")
      .formerly([this] { match_classes = ClassMatching::Order; });
}

HeadedModel::HeadedModel(const HeadedOptions& options, std::shared_ptr<const Tokenizer> tokenizer,
                         ClassifierHeadOptions Heads::* kind,
                         const std::vector<std::string>& output_names, std::string problem_type)
    : TaskModel(options.config, std::move(tokenizer)),
      usual_dropout_((family().heads().*kind).dropout),
      pools_(kind == &Heads::sequence),
      head_(scope(), backbone().width(), std::ssize(output_names),
            with_dropout(family().heads().*kind, options.classifier_dropout)),
      output_names_(output_names),
      problem_type_(std::move(problem_type)) {
  load_pretrained_weights({.classifier = head_.options().output,
                           .labels = output_names,
                           .problem_type = problem_type_,
                           .is_new = options.new_head,
                           .matches_by_order = options.match_classes == ClassMatching::Order});
}

// The head is small beside the backbone.
bool HeadedModel::count_activations(const Batch& batch, detail::ActivationCount& count) const {
  const bool takes_one_row = pools_ && head_.options().pooling != Pooling::Mean;
  return backbone().count_activations(
      batch, takes_one_row ? std::optional(batch.samples()) : std::nullopt, count);
}

at::Tensor HeadedModel::pooled_logits(const Batch& batch, bool shares_prefixes) {
  if (head_.options().pooling == Pooling::First) {
    const at::Tensor firsts = first_positions({.offsets = backbone().offsets(batch)});
    return head_.forward(encode(batch, firsts), head_keys(batch));
  }
  if (head_.options().pooling == Pooling::Last) {
    const at::Tensor lasts = last_positions(batch, padding_of(family(), *tokenizer()));
    return head_.forward(shares_prefixes ? encode_shared(batch, lasts) : encode(batch, lasts),
                         head_keys(batch));
  }
  // Checking the lengths would make the host wait for a GPU.
  const at::Tensor means = at::segment_reduce(
      encode(batch).to(at::kFloat), "mean", on_device(at::tensor(backbone().offsets(batch)).diff()),
      {}, {}, 0, /*unsafe=*/true);
  return head_.forward(means, head_keys(batch));
}

at::Tensor HeadedModel::token_logits(const Batch& batch) {
  return head_.forward(encode(batch), batch.token_keys(nn::kHeadStream));
}

nlohmann::json HeadedModel::describe_task() const {
  nlohmann::json task = nlohmann::json::object();
  const ClassifierHeadOptions& options = head_.options();
  if (options.dropout != usual_dropout_ && !options.dropout_key.empty()) {
    task[options.dropout_key] = options.dropout;
  }
  for (std::size_t id = 0; id < output_names_.size(); ++id) {
    task["id2label"][std::to_string(id)] = output_names_[id];
    task["label2id"][output_names_[id]] = id;
  }
  if (!problem_type_.empty()) task["problem_type"] = problem_type_;
  return task;
}

Prediction HeadedModel::answer_to(const Input& input, std::string answer, nlohmann::json json) {
  for (std::size_t i = 0; i < input.texts.size(); ++i) {
    const nlohmann::json& text = json[i == 0 ? "text" : "text_pair"] = input.texts[i];
    answer += "  " +
              detail::excerpt(text.is_string() ? text.get<std::string>() : detail::json_line(text));
  }
  return {std::move(answer), std::move(json)};
}

}  // namespace tactus::tasks
