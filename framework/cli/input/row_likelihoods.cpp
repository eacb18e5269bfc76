#include "cli/input/row_likelihoods.h"

#include <algorithm>
#include <format>
#include <utility>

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
  row.texts = {nlohmann::json(context + text)};
}

void RowLikelihoods::complete(std::span<Prediction> predictions, Trainer& trainer) {
  std::vector<Continuation> rows = std::exchange(waiting_, {});
  for (Continuation& row : rows) row.fit_into(max_length_);
  std::vector<double> values;
  trainer.infer(
      [&](Model& model) { values = log_likelihoods(dynamic_cast<tasks::CausalLM&>(model), rows); });
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const std::size_t tokens = rows[i].scored.size();
    predictions[i].json.update({{"log_likelihood", values[i]}, {"scored_tokens", tokens}});
    predictions[i].text += std::format("\n  log-likelihood: {:.4f}, of {} token{}", values[i],
                                       tokens, tokens == 1 ? "" : "s");
  }
}

}  // namespace tactus::detail
