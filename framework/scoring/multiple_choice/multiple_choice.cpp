#include "tactus/scoring/multiple_choice.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <format>
#include <limits>
#include <map>

#include "core/checksum.h"
#include "core/json.h"
#include "core/strings.h"
#include "scoring/fewshot_sampler.h"
#include "scoring/log_likelihood.h"
#include "scoring/multiple_choice/choice_rows.h"
#include "tactus/core/errors.h"
#include "tactus/core/log.h"
#include "text/chats/dropped_parts.h"
#include "text/templates/chat_template.h"

namespace tactus {

using detail::ChoiceRow;
using detail::Continuation;

namespace {

using Examples = std::vector<const ChoiceRow*>;

// lm-eval has a task for each subject of MMLU, so each has its own examples.
std::vector<Examples> choose_examples(const std::vector<ChoiceRow>& rows,
                                      const std::vector<ChoiceRow>& pool, FewshotOptions options) {
  if (!options.sampler && rows.front().is_mmlu) options.sampler = FewshotOptions::Sampler::FirstN;
  std::map<std::string, Examples> by_subject;
  for (const ChoiceRow& example : pool) by_subject[example.subject].push_back(&example);
  std::map<std::string, detail::FewshotSampler> samplers;
  std::vector<Examples> chosen;
  for (const ChoiceRow& row : rows) {
    const Examples& own = by_subject[row.subject];
    auto& sampler = samplers.try_emplace(row.subject, options, own.size()).first->second;
    Examples& examples = chosen.emplace_back();
    try {
      const auto is_row = [&](std::size_t i) { return own[i]->asks_same_as(row); };
      for (const std::size_t i : sampler.next(is_row)) examples.push_back(own[i]);
    } catch (const InputError& error) {
      throw InputError(std::format(
          "{}: {}{}", row.place, error.what(),
          by_subject.size() > 1 ? ", which must be of its subject " + detail::excerpt(row.subject)
                                : ""));
    }
  }
  return chosen;
}

// A template may leave out the system prompt, or all turns but the last, without a word.
void refuse_dropped_messages(nlohmann::ordered_json messages,
                             const detail::ChatTemplate& chat_template) {
  detail::ChatRecord chat{.messages = std::move(messages)};
  chat.messages.push_back({{"role", "assistant"}, {"content", "A"}});
  chat.is_learnt.assign(chat.messages.size(), false);
  chat.is_learnt.back() = true;
  for (const detail::DroppedPart& part : detail::dropped_parts(chat, chat_template)) {
    if (part.answer) continue;
    throw InputError(
        std::format("chat: the model's template leaves out {}, where the description and the "
                    "examples come first",
                    part.name));
  }
}

RowResult result_for(const ChoiceRow& row, std::span<const double> log_likelihoods) {
  std::vector<double> per_character;
  per_character.reserve(row.choices.size());
  for (std::size_t i = 0; i < row.choices.size(); ++i) {
    const auto length = static_cast<double>(detail::characters_in(row.choices[i]));
    per_character.push_back(length > 0 ? log_likelihoods[i] / length : -HUGE_VAL);
  }
  const auto first_best = [](std::span<const double> values) {
    return static_cast<std::size_t>(std::ranges::max_element(values) - values.begin());
  };
  const std::size_t choice = first_best(log_likelihoods);
  const std::size_t choice_norm = first_best(per_character);
  // A model that has diverged would otherwise pass for one that always takes the first choice.
  const bool has_diverged =
      std::ranges::any_of(log_likelihoods, [](double x) { return std::isnan(x); });
  const auto score_of = [&](std::size_t chosen) {
    return has_diverged ? std::nan("") : static_cast<double>(chosen == row.gold);
  };
  return {
      .scores = {{"accuracy", score_of(choice)}, {"accuracy_norm", score_of(choice_norm)}},
      .asked = row.prompt,
      .answered = row.choices[choice],
      .expected = row.choices[row.gold],
      .details = {{"source", row.place},
                  {"choices", row.choices},
                  {"log_likelihoods", std::vector(log_likelihoods.begin(), log_likelihoods.end())},
                  {"choice", choice},
                  {"choice_norm", choice_norm},
                  {"gold", row.gold}}};
}

}  // namespace

/// The rows with their examples. Their tokens are made when they are needed, since with examples
/// they take many times the file's size.
class MultipleChoice::Questions {
 public:
  Questions(const Options& options, std::shared_ptr<const Tokenizer> tokenizer)
      : options_(options),
        tokenizer_(std::move(tokenizer)),
        encoder_(*tokenizer_),
        rows_(detail::read_choice_rows(options.files, options)) {
    const FewshotOptions& fewshot = options.fewshot;
    if (!fewshot.files.empty()) pool_ = detail::read_choice_rows(fewshot.files, options);
    examples_ = choose_examples(rows_, fewshot.files.empty() ? rows_ : pool_, fewshot);
    if (!options.chat) return;
    template_ = detail::ChatTemplate::of(tokenizer_->files());
    if (!template_) throw InputError("chat: the model has no chat template");
    refuse_dropped_messages(messages(rows_.front(), examples_.front()), *template_);
  }

  const std::vector<ChoiceRow>& rows() const { return rows_; }
  const Examples& examples(std::int64_t index) const { return examples_.at(index); }

  std::string context(const ChoiceRow& row, const Examples& examples) const {
    if (template_) return template_->prompt(messages(row, examples));
    std::string text = row.description;
    for (const ChoiceRow* const example : examples) {
      text += example->prompt + options_.target_delimiter + example->choices[example->gold] +
              options_.fewshot_delimiter;
    }
    return text + row.prompt;
  }

  /// One for each choice, within `max_length`, and the most tokens that one has lost to that.
  std::pair<std::vector<Continuation>, std::int64_t> encode(const ChoiceRow& row,
                                                            const Examples& examples,
                                                            std::int64_t max_length) const {
    std::vector<std::string> texts = row.choices;
    if (!template_) {
      for (std::string& text : texts) text.insert(0, options_.target_delimiter);
    }
    std::string place = row.place;
    try {
      std::vector<Continuation> all = encoder_.encode(context(row, examples), texts);
      std::int64_t lost = 0;
      for (std::size_t i = 0; i < all.size(); ++i) {
        place = std::format("{}: choice {}", row.place, i);
        if (all[i].scored.empty()) throw InputError("it adds no token to those of the prompt");
        lost = std::max(lost, all[i].fit_into(max_length));
      }
      return {std::move(all), lost};
    } catch (const InputError& error) {
      throw InputError(std::format("{}: {}", place, error.what()));
    }
  }

  void warn_of_truncation(const ChoiceRow& row, std::int64_t lost, std::int64_t max_length) const {
    if (has_warned_.exchange(true)) return;
    log::warning(
        "{}: the context loses its first {} tokens, since the model reads at most {}; later rows "
        "may too",
        row.place, lost, max_length);
  }

 private:
  static nlohmann::ordered_json messages(const ChoiceRow& row, const Examples& examples) {
    nlohmann::ordered_json all = nlohmann::ordered_json::array();
    const auto add = [&](const char* role, const std::string& content) {
      all.push_back({{"role", role}, {"content", content}});
    };
    if (!row.description.empty()) add("system", row.description);
    for (const ChoiceRow* const example : examples) {
      add("user", example->prompt);
      add("assistant", example->choices[example->gold]);
    }
    add("user", row.prompt);
    return all;
  }

  Options options_;
  std::shared_ptr<const Tokenizer> tokenizer_;
  detail::ContinuationEncoder encoder_;
  std::optional<detail::ChatTemplate> template_;
  std::vector<ChoiceRow> rows_;
  /// The rows of `fewshot.files`.
  std::vector<ChoiceRow> pool_;
  std::vector<Examples> examples_;
  mutable std::atomic<bool> has_warned_ = false;
};

MultipleChoice::MultipleChoice(const Options& options, std::shared_ptr<const Tokenizer> tokenizer)
    : questions_(std::make_shared<Questions>(validated(options), std::move(tokenizer))),
      max_length_(options.max_length) {
  detail::Checksum all;
  all.add(detail::json_line({options.target_delimiter, options.fewshot_delimiter, options.chat,
                             max_length_.value_or(0)}));
  const auto add = [&](const ChoiceRow& row) {
    all.add(detail::json_line({row.description, row.prompt, row.choices, row.gold}));
  };
  for (std::int64_t index = 0; index < size(); ++index) {
    for (const ChoiceRow* const example : questions_->examples(index)) add(*example);
    add(questions_->rows()[index]);
  }
  fingerprint_ = all.hex();
}

std::int64_t MultipleChoice::size() const { return std::ssize(questions_->rows()); }

std::string MultipleChoice::describe_sample(std::int64_t index) const {
  return "the row at " + questions_->rows().at(index).place;
}

std::int64_t MultipleChoice::tokens_in(std::int64_t index) const {
  const auto [choices, lost] =
      questions_->encode(questions_->rows().at(index), questions_->examples(index),
                         max_length_.value_or(std::numeric_limits<std::int32_t>::max()));
  std::int64_t tokens = std::ssize(choices.front().context);
  for (const Continuation& choice : choices) tokens += std::ssize(choice.scored);
  return tokens;
}

void MultipleChoice::check_model(const Model& model) const {
  const auto* const language_model = dynamic_cast<const tasks::CausalLM*>(&model);
  if (language_model == nullptr) {
    throw InputError(
        "multiple choice takes a model that predicts the next token, such as causal_lm");
  }
  const std::int64_t most = language_model->context_length();
  if (max_length_ > most) {
    throw InputError(std::format("max_length: the model takes at most {} tokens", most));
  }
  // A bad row should stop a run before it trains. The examples cannot make one bad.
  for (const ChoiceRow& row : questions_->rows()) {
    questions_->encode(row, {}, max_length_.value_or(most));
  }
}

std::vector<RowResult> MultipleChoice::score(Model& model, const Batch& batch) const {
  auto& language_model = dynamic_cast<tasks::CausalLM&>(model);
  const std::int64_t max_length = max_length_.value_or(language_model.context_length());
  std::vector<Continuation> all;
  std::vector<std::int64_t> lost_tokens;
  for (const std::int64_t index : batch.indices) {
    const ChoiceRow& row = questions_->rows().at(index);
    auto [choices, lost] = questions_->encode(row, questions_->examples(index), max_length);
    if (lost > 0) questions_->warn_of_truncation(row, lost, max_length);
    lost_tokens.push_back(lost);
    std::ranges::move(choices, std::back_inserter(all));
  }

  const std::vector<double> values = detail::log_likelihoods(language_model, all);
  std::span<const double> rest = values;
  std::vector<RowResult> results;
  for (const std::int64_t index : batch.indices) {
    const ChoiceRow& row = questions_->rows()[index];
    RowResult result = result_for(row, rest.first(row.choices.size()));
    rest = rest.subspan(row.choices.size());
    result.details["context"] = questions_->context(row, questions_->examples(index));
    result.details["truncated_tokens"] = lost_tokens[results.size()];
    results.push_back(std::move(result));
  }
  return results;
}

}  // namespace tactus
