#include "cli/input/row_likelihoods.h"

#include <algorithm>
#include <format>
#include <utility>

#include "core/counted.h"
#include "core/strings.h"

namespace tactus::detail {

std::optional<RowLikelihoods> RowLikelihoods::of(const Model& model) {
  const auto* const language_model = dynamic_cast<const tasks::CausalLM*>(&model);
  if (language_model == nullptr) return {};
  RowLikelihoods likelihoods(*language_model);
  if (!likelihoods.encoder_.can_begin_text()) return {};
  return likelihoods;
}

void RowLikelihoods::add(Row& row) {
  if (!std::ranges::all_of(row.texts, &nlohmann::json::is_string) || row.texts.size() > 2) {
    throw InputError("the model takes one text, or a context and the text that continues it");
  }
  const std::string context = row.texts.size() == 2 ? row.texts[0].get<std::string>() : "";
  const auto text = row.texts.back().get<std::string>();
  waiting_.push_back(std::move(encoder_.encode(context, {&text, 1}).front()));
  ends_.push_back(waiting_.size());
  row.texts = {nlohmann::json(context + text)};
}

void RowLikelihoods::add_chat(Row& row) {
  if (!chats_) chats_ = std::make_unique<ChatEncoder>(*tokenizer_);
  std::vector<std::string> answers;
  for (const Sample& sample : chats_->encode(row)) {
    const std::vector<TokenId>& ids = sample.ids;
    if (std::ssize(ids) > max_length_) {
      throw InputError(std::format("the chat makes {} tokens, and the model takes at most {}",
                                   ids.size(), max_length_));
    }
    // Nothing predicts the first token.
    for (std::int64_t start = 1, end = 1; start < std::ssize(ids); start = ++end) {
      while (end < std::ssize(ids) && sample.tags[end] != kNoLabel) ++end;
      if (end == start) continue;
      waiting_.push_back(
          {{ids.begin(), ids.begin() + start}, {ids.begin() + start, ids.begin() + end}});
      answers.push_back(tokenizer_->decode(waiting_.back().scored));
    }
  }
  if (answers.empty()) throw InputError("the chat has no answer to score, or is marked as bad");
  ends_.push_back(waiting_.size());
  row.texts = {nlohmann::json(join(answers, "\n"))};
}

void RowLikelihoods::complete(std::span<Prediction> predictions, Trainer& trainer) {
  std::vector<Continuation> parts = std::exchange(waiting_, {});
  for (Continuation& part : parts) part.fit_into(max_length_);
  std::vector<double> values;
  trainer.infer([&](Model& model) {
    values = log_likelihoods(dynamic_cast<tasks::CausalLM&>(model), parts);
  });
  const std::vector<std::size_t> ends = std::exchange(ends_, {});
  for (std::size_t row = 0, part = 0; row < ends.size(); ++row) {
    double sum = 0;
    std::int64_t tokens = 0;
    for (; part < ends[row]; ++part) {
      sum += values[part];
      tokens += std::ssize(parts[part].scored);
    }
    predictions[row].json.update({{"log_likelihood", sum}, {"scored_tokens", tokens}});
    predictions[row].text +=
        std::format("\n  log-likelihood: {:.4f}, of {}", sum, counted(tokens, "token"));
  }
}

}  // namespace tactus::detail
