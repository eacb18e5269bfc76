#include "tactus/tasks/reward_model.h"

#include <ATen/ATen.h>

#include <format>

#include "tactus/core/errors.h"
#include "tasks/common/figure_metrics.h"
#include "tasks/common/preference_samples.h"
#include "tasks/common/printed_numbers.h"
#include "text/chats/chat_fields.h"
#include "text/chats/preferences.h"
#include "text/readers/chat_columns.h"
#include "text/samples/row_tokens.h"

namespace tactus::tasks {
namespace {

bool has_turns(const nlohmann::ordered_json& record) {
  return detail::has_any_of(record, detail::chat_keys::kMessages) ||
         detail::has_any_of(record, detail::chat_keys::kCompletion);
}

}  // namespace

void RewardModelOptions::declare(OptionSet& options) {
  config.declare(options);
  options.add("new_head", new_head, "Do not take the last layer of `from`.");
  options
      .add("center_rewards", center_rewards,
           "The weight of (chosen + rejected)² in the loss, which keeps the scores around 0.")
      .at_least(0);
}

RewardModel::RewardModel(const Options& options, std::shared_ptr<const Tokenizer> tokenizer)
    : HeadedModel({.config = validated(options).config, .new_head = options.new_head},
                  std::move(tokenizer), &Heads::sequence, {kLabel}, "regression"),
      center_rewards_(options.center_rewards),
      joins_strings_(options.joins_strings),
      encoder_(
          std::make_shared<detail::PreferenceEncoder>(*TaskModel::tokenizer(), joins_strings_)) {
  disable_dropout();
}

TensorMap RewardModel::forward(const Batch& batch) {
  return {{"logits", pooled_logits(has_pairs(batch) ? sides_of(batch) : batch,
                                   /*shares_prefixes=*/true)}};
}

std::vector<at::Tensor> RewardModel::loss(const Batch& batch, TensorMap& outputs) {
  const auto [chosen, rejected] = by_side(outputs.at("logits"));
  const at::Tensor lead = chosen - rejected;
  outputs["accuracy"] = lead.gt(0).to(at::kFloat);
  outputs["margin"] = lead.detach();
  outputs["mean_reward"] = (chosen + rejected).detach() / 2;
  at::Tensor losses = at::softplus(batch.at(kMargins) - lead);
  if (center_rewards_ > 0) losses = losses + center_rewards_ * (chosen + rejected).square();
  return {losses.sum()};
}

std::vector<std::string> RewardModel::figure_names() const {
  return {"accuracy", "margin", "mean_reward"};
}

Metrics RewardModel::metrics() const { return means_of_outputs(figure_names()); }

std::optional<double> RewardModel::training_flops(const Batch& batch) const {
  const Batch sides = sides_of(batch);
  return shares_prompts() ? shared_flops(sides, last_positions(sides))
                          : HeadedModel::training_flops(sides);
}

bool RewardModel::count_activations(const Batch& batch, detail::ActivationCount& count) const {
  const Batch sides = sides_of(batch);
  return shares_prompts() ? count_shared_activations(sides, last_positions(sides), count)
                          : HeadedModel::count_activations(sides, count);
}

nlohmann::json RewardModel::describe_task() const {
  nlohmann::json task = HeadedModel::describe_task();
  task[kJoinsKey] = joins_strings_;
  // Otherwise a CrossEncoder would put the score through a sigmoid.
  task["sentence_transformers"]["activation_fn"] = "torch.nn.modules.linear.Identity";
  return task;
}

// The score is about all of a text, so the length that the training data had does not cut it.
TextPredictor::Input RewardModel::input_of(Texts shown, std::vector<TokenId> ids) const {
  if (ids.empty()) throw InputError(detail::kNoTokens);
  const std::int64_t most = longest_sample({});
  const bool is_truncated = std::ssize(ids) > most;
  if (is_truncated) ids.resize(most);
  return {std::move(shown), {Sample{{.ids = std::move(ids)}}}, is_truncated};
}

TextPredictor::Input RewardModel::encode_input(const Texts& texts,
                                               std::optional<std::int64_t> max_length) const {
  if (!std::ranges::all_of(texts, &nlohmann::json::is_string)) {
    return HeadedModel::encode_input(texts, max_length);
  }
  if (texts.size() == 1) return input_of(texts, encoder_->encode_text(texts[0]));
  const auto chat = detail::ChatRecord::read(
      {{"prompt", texts.at(0).get<std::string>()}, {"completion", texts.at(1).get<std::string>()}});
  return input_of(texts, encoder_->encode_chat(chat));
}

TextPredictor::Input RewardModel::encode_chat(const std::string& record,
                                              std::optional<std::int64_t> /*max_length*/) const {
  const auto given = detail::OrderedParser().parse(record, "the chat");
  if (!detail::chat_field(given, "rejected").is_null()) {
    throw InputError("it is a preference, with two answers; `eval --input` scores those");
  }
  if (const auto& text = detail::chat_field(given, "text"); text.is_string() && !has_turns(given)) {
    return encode_input({nlohmann::json(text)}, {});
  }
  auto chat = detail::ChatRecord::read(given);
  const nlohmann::ordered_json& last = chat.messages.back();
  if (last["role"] != "assistant") throw InputError("the chat ends with no answer to score");
  chat.is_learnt.assign(chat.is_learnt.size(), false);
  chat.is_learnt.back() = true;
  return input_of({nlohmann::json(detail::chat_field(last, "content"))},
                  encoder_->encode_chat(chat));
}

Prediction RewardModel::interpret(const Input& input, const at::Tensor& rows,
                                  std::int64_t /*top*/) const {
  const float score = floats_in(rows).at(0);
  return answer_to(input, std::format("{:.4f}", score), {{"reward", shortest(score)}});
}

}  // namespace tactus::tasks
