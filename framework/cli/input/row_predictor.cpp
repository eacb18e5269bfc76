#include "cli/input/row_predictor.h"

#include <algorithm>

#include "cli/output/results.h"
#include "core/printable.h"
#include "core/strings.h"
#include "tactus/core/log.h"
#include "tactus/train/model.h"
#include "text/samples/text_lists.h"

namespace tactus::detail {
namespace {

Prediction bare_prediction(const Row& row) {
  const auto& text = row.texts.at(0).get_ref<const std::string&>();
  return {on_one_line(text), {{"text", text}}};
}

}  // namespace

// Without columns, a tab is what separates the texts of a pair.
void RowPredictor::split_at_tab(Row& row) const {
  const std::vector<std::string> parts = split(row.texts.at(0).get<std::string>(), '\t');
  const bool takes_pairs = trained_.columns.size() == 2 && !request_.embeddings;
  if (takes_pairs && parts.size() != 2) row.fail("the model takes two texts, with a tab between");
  if (parts.size() == 2 && (takes_pairs || trained_.type.empty())) row.texts = {parts[0], parts[1]};
}

bool RowPredictor::is_mostly_unknown(const TextPredictor::Input& input) const {
  const Tokenizer& tokenizer = *trainer_.state().model().tokenizer();
  std::int64_t lead = 0;
  for (const Sample& sample : input.samples) {
    lead += std::ranges::count(sample.ids, tokenizer.special().unknown);
    lead -=
        std::ranges::count_if(sample.ids, [&](TokenId id) { return !tokenizer.is_special(id); });
  }
  return lead > 0;
}

TextPredictor::Input RowPredictor::encode(Row& row) {
  if (row.is_chat && likelihoods_) {
    likelihoods_->add_chat(row);
    return {.texts = row.texts};
  }
  if (row.is_chat) return model_.encode_chat(row.texts.at(0), trained_.max_length);
  const auto lists = trained_.choices.find("lists");
  if (lists == trained_.choices.end() || lists->second != "words") {
    refuse_lists_of_texts(row.texts, {});
  }
  if (likelihoods_) likelihoods_->add(row);
  return model_.encode_input(row.texts, trained_.max_length);
}

void RowPredictor::add(Row row) {
  constexpr std::size_t kRowsAtOnce = 512;
  // To a language model a tab is text like any other.
  if (row.is_plain_text && (!likelihoods_ || trained_.columns.size() == 2)) split_at_tab(row);
  if (row.texts.size() == 2 && !trained_.has_token_types &&
      trainer_.state().model().tokenizer()->frame().second_type_from) {
    row.fail(
        "the tokenizer's model_input_names lacks token_type_ids, which is not supported for a "
        "pair");
  }
  try {
    inputs_.push_back(encode(row));
  } catch (const InputError& error) {
    row.fail(error.what());
  }
  if (inputs_.back().is_truncated) truncated_.add(row);
  if (std::ranges::count(row.texts, nlohmann::json("")) > 0) empty_.add(row);
  if (is_mostly_unknown(inputs_.back())) unknown_.add(row);
  rows_.push_back(std::move(row));
  if (rows_.size() == kRowsAtOnce) flush();
}

void RowPredictor::flush() {
  if (inputs_.empty()) return;
  // A finished chat has no next token to ask for.
  const bool are_only_scored = likelihoods_ && rows_.front().is_chat;
  const std::vector<at::Tensor> answers =
      are_only_scored ? std::vector<at::Tensor>() : answers_to(trainer_, inputs_);
  std::vector<Prediction> predictions;
  for (std::int64_t i = 0; i < std::ssize(inputs_); ++i) {
    if (output_.is_tensor() && !are_only_scored) {
      output_.add_vector(answers[i], request_.input.empty() ? count_ + i + 1 : rows_[i].line);
      continue;
    }
    Prediction& prediction = predictions.emplace_back(
        are_only_scored ? bare_prediction(rows_[i])
                        : model_.interpret(inputs_[i], answers[i], request_.top));
    if (!request_.input.empty()) prediction.json["line"] = rows_[i].line;
    if (!rows_[i].title.empty()) prediction.json["title"] = rows_[i].title;
  }
  if (likelihoods_) likelihoods_->complete(predictions, trainer_);
  for (std::size_t i = 0; i < predictions.size(); ++i) {
    output_.add(std::move(predictions[i]), rows_[i].kept);
  }
  count_ += std::ssize(inputs_);
  inputs_.clear();
  rows_.clear();
}

void RowPredictor::finish() {
  flush();
  if (count_ == 0) throw InputError(request_.input.string() + ": the file has no text");
  const auto warn = [&](const Tally& rows, std::string_view fact) {
    if (rows.count > 0) {
      log::warning("{} of {} rows {}, the first at {}", rows.count, count_, fact, rows.first);
    }
  };
  warn(truncated_, "were truncated");
  warn(empty_, "have no text");
  warn(unknown_, "have mostly tokens that are unknown to the model's vocabulary");
  output_.finish();
}

}  // namespace tactus::detail
