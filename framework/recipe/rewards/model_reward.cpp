#include "recipe/rewards/model_reward.h"

#include <ATen/ATen.h>

#include <format>

#include "nn/frozen_weights.h"
#include "ops/autocast.h"
#include "tactus/core/errors.h"
#include "tactus/tasks/reward_model.h"
#include "tasks/common/collation.h"
#include "train/step/placement.h"

namespace tactus::detail {
namespace {

constexpr std::int64_t kRewardTokensAtOnce = 4096;

std::shared_ptr<tasks::TaskModel> reward_model_in(const ModelSource& source,
                                                  const RewardContext& context) {
  const auto model = std::dynamic_pointer_cast<tasks::TaskModel>(context.build_model(source));
  const FileMap files = model ? model->files() : FileMap();
  ModelDescription description;
  for (const auto& [name, contents] : files) description.add(name, {name, contents});
  if (!description.is_class("SequenceClassification") || model->tokenizer() == nullptr) {
    throw InputError(std::format("{} is no sequence classifier of text", source.to_string()));
  }
  if (const std::size_t outputs = description.labels().size(); outputs != 1) {
    throw InputError(
        std::format("{} has {} outputs, and a reward is one", source.to_string(), outputs));
  }
  model->eval();
  return model;
}

// As in TRL, it has no tools.
ChatRecord chat_ending_with(const std::string& answer, const nlohmann::ordered_json& prompt) {
  ChatRecord chat{.messages = prompt, .is_learnt = std::vector<bool>(prompt.size() + 1)};
  chat.messages.push_back({{"role", "assistant"}, {"content", answer}});
  return chat;
}

}  // namespace

void ModelReward::Options::declare(OptionSet& options) {
  options.add("from", from, "A model's folder, a run, a checkpoint or a name on the hub.")
      .required();
}

ModelReward::ModelReward(const Options& options, const RewardContext& context)
    : model_(reward_model_in(options.from, context)), chats_(*model_->tokenizer()) {}

// Such a model knows whether its training joined two strings or put them in its template.
bool ModelReward::is_own() const {
  return dynamic_cast<const tasks::RewardModel*>(model_.get()) != nullptr;
}

Sample ModelReward::encode_plain(const std::string& prompt, const std::string& answer) const {
  // A cross-encoder has a separator.
  const Tokenizer& tokenizer = *model_->tokenizer();
  if (!is_own() && tokenizer.frame().between.empty()) {
    return whole_sample(tokenizer.encode(prompt + answer));
  }
  TextPredictor::Input input =
      model_->encode_input({nlohmann::json(prompt), nlohmann::json(answer)}, {});
  if (input.is_truncated) fail_too_long();
  return std::move(input.samples.at(0));
}

Sample ModelReward::encode(const Question& question, const std::string& answer) const {
  const nlohmann::ordered_json& prompt = question.prompt;
  if (prompt.is_string()) return encode_plain(prompt.get<std::string>(), answer);
  if (prompt.size() == 1 && (is_own() || !chats_.has_template())) {
    return encode_plain(prompt[0].value("content", ""), answer);
  }
  if (!chats_.has_template()) {
    throw InputError("the reward model has no chat template, and the prompt has several messages");
  }
  return whole_sample(chats_.whole_ids(chat_ending_with(answer, prompt)));
}

Sample ModelReward::whole_sample(std::vector<TokenId> ids) const {
  if (std::ssize(ids) > model_->longest_sample({})) fail_too_long();
  return {{.ids = std::move(ids)}};
}

// Cutting it would hide the end of the answer from its judge.
void ModelReward::fail_too_long() const {
  throw InputError(std::format(
      "the prompt with its answer makes more than the {} tokens that the reward model takes",
      model_->longest_sample({})));
}

void ModelReward::check(const Question& question) const {
  encode(question, "Yes.");
  if (question.prompt.is_string() || !chats_.has_template()) return;
  // With a turn to be learnt, it also refuses a template that drops a part of the chat.
  ChatRecord chat = chat_ending_with("Yes.", question.prompt);
  chat.is_learnt.back() = true;
  chats_.whole_ids(std::move(chat));
}

void ModelReward::place(c10::Device device) {
  if (device_ == device) return;
  place_whole(*model_, nn::frozen_stacks_of(*model_), device);
  device_ = device;
}

at::Tensor ModelReward::outputs_for(std::span<const SampleView> samples) {
  Batch batch = batch_of(samples);
  batch.host_copy = std::make_shared<Batch>(batch);
  for (auto& [name, tensor] : batch.per_token) tensor = tensor.to(device_.value_or(c10::kCPU));
  return model_->predictions(batch, model_->forward(batch)).at("logits").flatten();
}

std::vector<double> ModelReward::score(std::span<const Answer> answers) {
  if (answers.empty()) return {};
  if (!device_) place(c10::kCPU);
  std::vector<Sample> samples;
  for (const Answer& answer : answers) {
    try {
      samples.push_back(encode(*answer.question, answer.text));
    } catch (const InputError& error) {
      throw InputError(std::format("{}: {}", answer.question->place, error.what()));
    }
  }

  const at::NoGradGuard no_gradients;
  // An evaluation calls it in the precision of the model that is trained.
  const ops::AutocastScope autocast(device_.value_or(c10::kCPU).type(), Precision::Fp32);
  std::vector<at::Tensor> outputs;
  std::vector<SampleView> waiting;
  std::int64_t tokens = 0;
  for (const Sample& sample : samples) {
    waiting.push_back(sample);
    tokens += std::ssize(sample.ids);
    if (tokens < kRewardTokensAtOnce && &sample != &samples.back()) continue;
    outputs.push_back(outputs_for(waiting));
    waiting.clear();
    tokens = 0;
  }
  const at::Tensor all = at::cat(outputs).cpu().to(at::kDouble);
  return {all.const_data_ptr<double>(), all.const_data_ptr<double>() + all.numel()};
}

}  // namespace tactus::detail
