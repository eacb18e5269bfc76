#include "support/recipes.h"

#include "support/grpo_project.h"
#include "tactus/tasks/rollouts.h"

namespace tactus::test {
namespace {

using RewardRule = std::function<double(const Answer&)>;

class RuleReward : public Reward {
 public:
  explicit RuleReward(RewardRule rule) : rule_(std::move(rule)) {}

  std::vector<double> score(std::span<const Answer> answers) override {
    std::vector<double> scores(answers.size());
    std::ranges::transform(answers, scores.begin(), rule_);
    return scores;
  }

 private:
  RewardRule rule_;
};

// The recipe's run, with a reward from C++ in place of its own.
TrainerSetup rewarded_by(Assembled& built, const RewardRule& rule) {
  built.setup.batch_source =
      std::make_shared<tasks::Rollouts>(std::dynamic_pointer_cast<tasks::Grpo>(built.setup.model),
                                        Rewards{std::make_shared<RuleReward>(rule)});
  return std::move(built.setup);
}

double by_text_length(const Answer& answer) { return static_cast<double>(answer.text.size()); }

Strings quiet_grpo(const Strings& assignments) {
  log::set_level(log::Level::Error);
  return Strings{"log.level=error"} + assignments;
}

}  // namespace

TEST_CASE_METHOD(GrpoProject, "GRPO raises the reward, on held-out prompts too") {
  Assembled built(
      quiet_grpo({"train.max_duration=25ba", "train.eval_interval=25ba", "train.eval_first=true",
                  "model.max_new_tokens=2", "model.generations=8", "optimizer.lr=1e-2",
                  R"(rewards.pattern.pattern='^ ?w2\d w3\d$|^ ?w4\d')",
                  "callbacks.checkpoint_saver.interval=25ba"}));
  fit(std::move(built.setup));
  const auto rewards = logged("run", "reward");
  CHECK(rewards.at(1) < 0.5);
  CHECK(rewards.at(25) > 0.9);
  CHECK(logged("run", "reward", "eval").at(25) == 1);
  CHECK(logged("run", "entropy").at(25) < logged("run", "entropy").at(1));
  CHECK(batches_with("run", "rewards/pattern/mean").size() == 25);

  const nlohmann::json table = metrics_of("run", "train").at(10).at("rollouts");
  CHECK(table["columns"] ==
        Strings{"prompt", "answer", "ended", "reward", "advantage", "rewards/pattern"});
  CHECK(table["rows"].size() == 16);
  CHECK(table["rows"][0][0] == "w11 w44 w7");
  CHECK_FALSE(metrics_of("run", "train").at(9).contains("rollouts"));
}

TEST_CASE_METHOD(GrpoProject,
                 "an epoch of GRPO asks each prompt once, and its samples are prompts") {
  Assembled built(
      quiet_grpo({"train.max_duration=2ep", "train.shuffle=true", "model.updates_per_rollout=2"}));
  Strings asked;
  std::int64_t tokens = 0;
  Trainer trainer(with(rewarded_by(built,
                                   [&](const Answer& answer) {
                                     asked.push_back(answer.question->row.at("id"));
                                     return by_text_length(answer);
                                   }),
                       at_event(Event::BATCH_START, -1, [&](const State& state, Control&) {
                         tokens += state.batch().tokens();
                       })));
  trainer.fit();
  const Timestamp& now = trainer.state().timestamp();
  CHECK(std::tuple(now.epoch, now.batch, now.sample, now.token) == std::tuple(2, 16, 20, tokens));

  REQUIRE(asked.size() == 80);
  Strings first(asked.begin(), asked.begin() + 40);
  Strings second(asked.begin() + 40, asked.end());
  CHECK(first != second);
  std::ranges::sort(first);
  std::ranges::sort(second);
  CHECK(first == second);
  CHECK(std::ranges::count(first, "row-9") == 4);
}

TEST_CASE_METHOD(GrpoProject,
                 "rollouts come from the trained weights, and never from their average") {
  const auto rewards_with = [](const Strings& assignments) {
    fs::remove_all("run");
    Assembled built(quiet_grpo(assignments + Strings{"optimizer.lr=3e-2"}));
    fit(rewarded_by(built, by_text_length));
    return std::pair(logged("run", "reward"), logged("run", "entropy"));
  };
  CHECK(rewards_with({"algorithms.ema.half_life=50ba"}) == rewards_with({}));
}

TEST_CASE_METHOD(GrpoProject, "the entropy is that of all answers, also those that skip the pass") {
  Assembled built(quiet_grpo({"train.max_duration=1ba", "model.temperature=0.7"}));
  double entropy = 0;
  std::int64_t answer_tokens = 0;
  std::int64_t passed_tokens = 0;
  TrainerSetup setup = rewarded_by(built, [](const Answer& answer) {
    return answer.question->row.at("id") == "row-1" ? by_text_length(answer) : 0;
  });
  setup.callbacks.push_back(
      at_event(Event::BATCH_START, 0, [&](const State& state, Control& control) {
        control.infer([&](Model& model) {
          const at::Tensor each =
              dynamic_cast<tasks::Grpo&>(model)
                  .score_tokens(state.batch(), {.temperature = 0.7, .with_entropy = true})
                  .entropy;
          entropy = each.mean().item<double>();
          answer_tokens = each.numel();
        });
      }));
  setup.callbacks.push_back(at_event(Event::AFTER_FORWARD, 0, [&](const State& state, Control&) {
    passed_tokens += state.outputs().at("log_probs").numel();
  }));
  fit(std::move(setup));
  CHECK_THAT(logged("run", "entropy").at(1), WithinRel(entropy, 1e-4));
  CHECK_THAT(logged("run", "frac_reward_zero_std").at(1), WithinAbs(2.0 / 3, 1e-9));
  CHECK(passed_tokens > 0);
  CHECK(passed_tokens <= 4 * 6);
  CHECK(answer_tokens > 4 * 6);
}

TEST_CASE_METHOD(GrpoProject, "a reward that throws saves the run, which repeats no event") {
  const Strings settings = quiet_grpo({"train.max_duration=10ba", "model.updates_per_rollout=2"});
  Strings whole_events;
  Assembled whole(settings + Strings{"run.dir=whole"});
  const TensorMap expected = fit(with(rewarded_by(whole, by_text_length), recorder(whole_events)));

  // The first rollout of the second epoch.
  int calls = 0;
  Strings events;
  Assembled broken(settings);
  const auto fails = [&](const Answer& answer) {
    if (++calls > 40) throw std::runtime_error("the judge is out");
    return by_text_length(answer);
  };
  CHECK_THROWS_WITH(fit(with(rewarded_by(broken, fails), recorder(events))),
                    R"(batch 9: the reward "reward" failed: the judge is out)");
  CHECK(fs::exists("run/checkpoints/checkpoint-8"));

  Assembled resumed(settings);
  CHECK(identical(fit(with(rewarded_by(resumed, by_text_length), recorder(events))), expected));
  CHECK(metrics_of("run") == metrics_of("whole"));
  for (const char* const event : {"EPOCH_START", "EPOCH_END", "BEFORE_DATALOADER", "BATCH_END"}) {
    CAPTURE(event);
    CHECK(std::ranges::count(events, event) == std::ranges::count(whole_events, event));
  }
}

TEST_CASE_METHOD(GrpoProject, "GRPO warns when it learns nothing, and gives up if it never has") {
  const auto log_with = [](const Strings& assignments, int varied_answers) {
    fs::remove_all("run");
    Assembled built(assignments + Strings{"model.max_new_tokens=3", "data.eval.enabled=false",
                                          "data.train.held_out=0", "model.patience=11",
                                          "callbacks.checkpoint_saver.interval=99ba"});
    log::set_level(log::Level::Warning);
    return log_of([&] {
      fit(rewarded_by(built, [&](const Answer&) { return std::max(0, varied_answers--); }));
    });
  };
  CHECK_THAT(log_with({"train.max_duration=2ba"}, 0), ContainsSubstring("nothing was learnt"));
  CHECK_THAT(log_with({"train.max_duration=2ba"}, 2), !ContainsSubstring("nothing"));
  CHECK_THAT(log_with({"train.max_duration=13ba"}, 2),
             ContainsSubstring("nothing is being learnt"));
  CHECK_THROWS_WITH(log_with({"train.max_duration=13ba"}, 0),
                    ContainsSubstring("in 11 rollouts") && ContainsSubstring("model.patience"));
  CHECK(fs::exists("run/checkpoints/checkpoint-10"));
}

TEST_CASE_METHOD(GrpoProject, "beta is refused if the run begins with another run's adapter") {
  const Strings adapted = quiet_grpo({"algorithms.lora.rank=2", "train.max_duration=1ba"});
  Assembled first(adapted + Strings{"run.dir=first"});
  fit(std::move(first.setup));
  for (const char* const way : {"load.weights_only=true", "load.clock=false"}) {
    Assembled second(adapted + Strings{"model.beta=0.1", "load.from=first", way});
    CHECK_THAT(input_error_of([&] { fit(std::move(second.setup)); }),
               ContainsSubstring("model.beta") && ContainsSubstring("tactus convert"));
  }
}

TEST_CASE_METHOD(GrpoProject, "GRPO refuses by name what it cannot honour") {
  const auto [assignment, message] = GENERATE(table<std::string, std::string>({
      {"model.beta=0.1", "model.beta: the reference is the model with its adapter off"},
      {"model.generations=1", "at least 2"},
      {"model.temperature=0", "above 0"},
      {"model.top_p=0.9", R"(unknown key "top_p")"},
      {"rewards.pattern.enabled=false", "[[rewards]]"},
      {"recovery.spike_factor=3", "recovery.spike_factor"},
      {"algorithms.label_smoothing={}", "label_smoothing"},
      {"algorithms.seq_length_warmup.max_length=16", "cannot be cut"},
      {"data.train.type=text", R"(type = "prompts")"},
  }));
  CAPTURE(assignment);
  CHECK_THAT(input_error_of([&, given = assignment] {
               Assembled built(quiet_grpo({given}));
               fit(std::move(built.setup));
             }),
             ContainsSubstring(message));
}

}  // namespace tactus::test
