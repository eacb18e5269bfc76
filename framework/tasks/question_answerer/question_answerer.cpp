#include "tactus/tasks/question_answerer.h"

#include <ATen/ATen.h>

#include <format>

#include "core/printable.h"
#include "tactus/core/errors.h"
#include "tasks/common/printed_numbers.h"
#include "tasks/common/soft_targets.h"
#include "tasks/question_answerer/answer_report.h"
#include "tasks/question_answerer/answer_spans.h"

namespace tactus::tasks {
namespace {

QuestionAnswererOptions of_encoder(QuestionAnswererOptions options) {
  const std::shared_ptr<Family>& family = options.config.family;
  if (!family || !family->is_causal()) return options;
  throw InputError(std::format(
      "model.type: {} cannot see where an answer leads; question_answerer needs an encoder",
      family->naming().model_type));
}

}  // namespace

void QuestionAnswererOptions::declare(OptionSet& options) {
  HeadedOptions::declare(options);
  options.add("max_answer_length", max_answer_length, "The most tokens in a predicted answer.")
      .at_least(1)
      .at_most(1e6);
  options
      .add("may_abstain", may_abstain, "Give no answer where that scores best, as SQuAD 2.0 asks.")
      .by_default("`true` if some training questions have no answer, or else that of `from`")
      .formerly([this] { abstains_as_trained = false; });
}

QuestionAnswerer::QuestionAnswerer(const Options& options,
                                   std::shared_ptr<const Tokenizer> tokenizer)
    : HeadedModel(of_encoder(validated(options)), std::move(tokenizer), &Heads::answer_span,
                  {"LABEL_0", "LABEL_1"}),
      max_answer_length_(options.max_answer_length),
      may_abstain_(options.may_abstain) {}

at::Tensor QuestionAnswerer::by_sample(const Batch& batch, const at::Tensor& logits) const {
  // Finite, since 0 × ∞ would spoil a divergence.
  constexpr double kImpossible = -1e30;
  const at::Tensor lengths = at::tensor(batch.offsets).diff();
  const auto longest = lengths.max().item<std::int64_t>();
  const at::Tensor places =
      at::arange(longest).lt(lengths.unsqueeze(1)).flatten().nonzero().squeeze(1);
  return at::full({batch.samples() * longest, 2}, kImpossible, logits.options())
      .index_copy(0, on_device(places), logits)
      .view({batch.samples(), longest, 2})
      .transpose(1, 2)
      .flatten(0, 1);
}

std::vector<at::Tensor> QuestionAnswerer::loss(const Batch& batch, TensorMap& outputs) {
  const Batch& host = batch.on_host();
  if (host.at("end_positions").ge(at::tensor(batch.offsets).diff()).any().item<bool>()) {
    throw InputError(
        "an answer ends beyond its sample; seq_length_warmup cannot be used with questions");
  }
  const at::Tensor targets = outputs["targets"] =
      at::stack({batch.at("start_positions"), batch.at("end_positions")}, 1);
  return {at::cross_entropy_loss(by_sample(batch, outputs.at("logits")), targets.flatten(), {},
                                 at::Reduction::Sum) /
          2};
}

TensorMap QuestionAnswerer::predictions(const Batch& batch, const TensorMap& outputs) {
  return {{"positions", on_device(at::arange(batch.tokens()))}, {"logits", outputs.at("logits")}};
}

at::Tensor QuestionAnswerer::distillation_loss(const Batch& batch, const TensorMap& outputs,
                                               const TensorMap& taught, double temperature) {
  return softmax_divergence(by_sample(batch, outputs.at("logits")),
                            by_sample(batch, taught.at("logits")), temperature)
             .sum() /
         2;
}

Metrics QuestionAnswerer::metrics() const {
  return {{"answer report", std::make_shared<AnswerReport>(max_answer_length_, may_abstain_)}};
}

nlohmann::json QuestionAnswerer::describe_task() const {
  nlohmann::json task = HeadedModel::describe_task();
  if (may_abstain_) task[kAbstainsKey] = *may_abstain_;
  return task;
}

TextPredictor::Input QuestionAnswerer::encode_input(const Texts& texts,
                                                    std::optional<std::int64_t> max_length) const {
  return {texts, detail::question_windows(texts, {}, *tokenizer(), longest_sample(max_length), {})};
}

Prediction QuestionAnswerer::interpret(const Input& input, const at::Tensor& rows,
                                       std::int64_t /*top*/) const {
  std::vector<AnswerSpan> spans;
  std::int64_t first = 0;
  for (const Sample& sample : input.samples) {
    const at::Tensor logits = rows.narrow(0, first, std::ssize(sample.ids));
    spans.push_back(
        best_span(detail::QuestionWindow::parse(sample.details), logits, max_answer_length_));
    first += logits.size(0);
  }
  AnswerSpan best = std::ranges::max(spans, {}, &AnswerSpan::logit);
  const AnswerSpan& surest = *std::ranges::min_element(spans, {}, &AnswerSpan::null_logit);
  if (may_abstain_.value_or(false) && surest.null_logit > best.logit) {
    best = {.probability = surest.null_probability};
  }

  const std::string question = input.texts.at(0);
  return {std::format("{} {:.1f}%  {}",
                      best.text.empty() ? "(no answer)" : detail::on_one_line(best.text),
                      100 * best.probability, detail::excerpt(question)),
          {{"question", question},
           {"answer", best.text},
           {"start", best.start},
           {"end", best.start + detail::characters_in(best.text)},
           {"score", shortest(static_cast<float>(best.probability))}}};
}

}  // namespace tactus::tasks
