// The golden values come from make_grpo_golden.py.
#include "support/golden.h"

#include "tactus/algorithms/lora.h"
#include "tactus/rewards/question_dataset.h"
#include "tactus/tasks/rollouts.h"
#include "tactus/weights/safetensors.h"

namespace tactus::test {
namespace {

std::vector<TokenId> ids_in_padded(const at::Tensor& row) {
  const at::Tensor ids = row.masked_select(row.ge(0)).to(at::kInt);
  return {ids.const_data_ptr<TokenId>(), ids.const_data_ptr<TokenId>() + ids.numel()};
}

std::shared_ptr<Dataset> given_prompts(const at::Tensor& rows) {
  auto prompts = std::make_shared<QuestionDataset>();
  for (const at::Tensor& row : rows.unbind()) prompts->add(ids_in_padded(row), {});
  return prompts;
}

class GivenAnswers : public tasks::Grpo {
 public:
  GivenAnswers(const Options& options, at::Tensor rows)
      : Grpo(options, golden_tokenizer()), rows_(std::move(rows)) {}

  std::vector<Completion> generate(std::span<const Prompt> prompts,
                                   const GenerationOptions& /*options*/,
                                   const Listener& /*listener*/) const override {
    using enum Completion::Ending;
    constexpr TokenId kEnd = 3;
    std::vector<Completion> completions(prompts.size());
    for (Completion& completion : completions) {
      completion.ids = ids_in_padded(rows_[next_++]);
      completion.ending = completion.ids.back() == kEnd ? StopToken : MaxNewTokens;
    }
    return completions;
  }

 private:
  at::Tensor rows_;
  mutable std::int64_t next_ = 0;
};

class GivenReward : public Reward {
 public:
  GivenReward(const std::string& name, double weight, at::Tensor values)
      : values_(std::move(values)) {
    set_name(name);
    set_weight(weight);
  }

  std::vector<double> score(std::span<const Answer> answers) override {
    std::vector<double> scores(answers.size());
    for (double& score : scores) score = values_[next_++].item<double>();
    return scores;
  }

 private:
  at::Tensor values_;
  std::int64_t next_ = 0;
};

struct FigureKeeper : Logger {
  void record(const Record& record, const State& /*state*/) override {
    for (const auto& [key, value] : record.values) figures[key].push_back(value);
  }

  std::map<std::string, std::vector<double>> figures;
};

tasks::GrpoOptions grpo_options_of_case(const std::string& name) {
  tasks::GrpoOptions options{.config = golden_config("llama"), .generations = 4};
  if (name == "updates") {
    options.updates_per_rollout = 4;
    options.epsilon = 0.1;
    options.epsilon_high = 0.15;
    options.temperature = 0.7;
    options.scale_rewards = tasks::RewardScaling::Batch;
    options.mask_truncated = true;
  } else if (name == "lora") {
    options.updates_per_rollout = 2;
    options.beta = 0.3;
    options.scale_rewards = tasks::RewardScaling::None;
  }
  return options;
}

}  // namespace

TEST_CASE_METHOD(OnEachDevice,
                 "GRPO's losses, every gradient, 20 steps and its figures match TRL") {
  constexpr double kGrpoTolerance = 1e-4;
  constexpr std::int64_t kGradientStep = 3;
  // Five answers at once part the groups.
  const auto [name, microbatch] = GENERATE(table<std::string, std::int64_t>(
      {{"default", 12}, {"default", 5}, {"updates", 5}, {"lora", 12}}));
  CAPTURE(name, microbatch);
  log::set_level(log::Level::Error);
  const TensorMap golden = read_safetensors(golden_folder("grpo") / (name + ".safetensors"));
  const tasks::GrpoOptions options = grpo_options_of_case(name);
  const auto model = std::make_shared<GivenAnswers>(options, golden.at("answers"));
  const Rewards rewards = {
      std::make_shared<GivenReward>("first", 1, golden.at("rewards").select(1, 0)),
      std::make_shared<GivenReward>("second", 0.5, golden.at("rewards").select(1, 1))};

  const auto trained = [&] { return detail::without_base(*model, model->weights()); };
  TensorMap gradients;
  const auto keeper = std::make_shared<FigureKeeper>();
  TrainerSetup setup{.model = model,
                     .train_data = given_prompts(golden.at("prompts")),
                     .batch_source = std::make_shared<tasks::Rollouts>(model, rewards),
                     .optimizer = std::make_shared<AdamW>(AdamWOptions{
                         .lr = name == "lora" ? 1e-2 : 2e-3, .eps = 1e-4, .weight_decay = 0}),
                     .callbacks = {keeper, at_event(Event::AFTER_TRAIN_BATCH, kGradientStep,
                                                    [&](const State&, Control&) {
                                                      gradients = gradients_of(trained());
                                                    })},
                     .run = test_run(),
                     .train = {.max_duration = "1ep", .batch_size = 3, .shuffle = false}};
  setup.train.microbatch_size.samples = microbatch;
  if (name == "lora") {
    setup.algorithms = {std::make_shared<Lora>(
        LoraOptions{{.rank = 3, .alpha = 5, .targets = {"q_proj", "v_proj", "down_proj"}}})};
  }
  Trainer trainer(std::move(setup));
  for (const auto& [key, initial] : under(golden, "initial/")) {
    trained().at(key).detach().copy_(initial);
  }
  trainer.fit();

  check_close(at::tensor(keeper->figures.at("loss")), golden.at("losses"), kGrpoTolerance);
  check_all_close(gradients, under(golden, "grad/"), kGrpoTolerance);
  check_all_close(trained(), under(golden, "final/"), kGrpoTolerance);
  for (const auto& [key, expected] : under(golden, "figures/")) {
    CAPTURE(key);
    // TRL logs a rollout's figures only with its first update.
    const at::Tensor logged = at::tensor(keeper->figures.at(key));
    check_close(logged.slice(0, 0, {}, logged.numel() / expected.numel()), expected,
                kGrpoTolerance);
  }
}

}  // namespace tactus::test
