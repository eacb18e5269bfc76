// The golden values come from TRL's trainers, through make_preference_golden.py.
#include "support/recipes.h"

#include "support/preferences.h"
#include "tactus/train/supports_lora.h"
#include "tactus/weights/safetensors.h"
#include "tasks/common/preference_samples.h"

namespace tactus::test {

TEST_CASE_METHOD(PreferenceProject, "preferences have TRL's tokens in each of its layouts") {
  const std::string layout = GENERATE("standard", "standard_rendered", "standard_implicit",
                                      "conversational", "conversational_implicit", "tools");
  const std::string task = GENERATE("dpo", "reward_model");
  CAPTURE(layout, task);
  const nlohmann::json expected =
      nlohmann::json::parse(contents_of(golden / "tokens.json"))[layout][task];
  const Assembled built({"model.type=" + task, "data.train.max_length=256",
                         "data.train.files=" + (golden / (layout + ".jsonl")).string()});
  const Batch sides = tasks::sides_of(whole_batch(*built.setup.train_data));
  REQUIRE(sides.samples() == 2 * std::ssize(expected));
  for (std::int64_t side = 0; side < sides.samples(); ++side) {
    CAPTURE(side);
    const auto parts = expected[side / 2].get<std::vector<std::vector<TokenId>>>();
    if (task == "reward_model") {
      CHECK(sides.ids_of(side) == parts[side % 2]);
      continue;
    }
    std::vector<TokenId> ids = parts[0];
    ids.insert(ids.end(), parts[1 + (side % 2)].begin(), parts[1 + (side % 2)].end());
    CHECK(sides.ids_of(side) == ids);
    const at::Tensor labels = at::tensor(ids).to(at::kLong);
    labels.slice(0, 0, std::ssize(parts[0])).fill_(kNoLabel);
    CHECK(sides.slice(side, side + 1).at("labels").equal(labels));
  }
}

TEST_CASE_METHOD(PreferenceProject,
                 "each loss of preferences, its gradients and 20 steps match TRL") {
  constexpr double kTolerance = 1e-4;
  const Strings scorer = {"model.type=reward_model", "model.from=" + (golden / "scorer").string(),
                          "data.train.max_length=256"};
  const auto [name, settings] = GENERATE_COPY(table<std::string, Strings>({
      {"sigmoid", {}},
      {"ipo", {"model.loss=ipo", "model.beta=0.4"}},
      {"sft", {"model.sft_weight=0.3", "train.microbatch_size=3"}},
      {"new_adapter", {"model.sft_weight=0.3"}},
      // In one epoch, the base scores each batch as it comes.
      {"new_adapter", {"model.sft_weight=0.3", "data.train.files=repeated.jsonl"}},
      {"trained_adapter", {}},
      {"reward", scorer},
      {"reward_adapter", scorer + Strings{"model.center_rewards=0.05"}},
  }));
  CAPTURE(name, settings);
  std::string repeated;
  for (int epoch = 0; epoch < 10; ++epoch) repeated += contents_of("train.jsonl");
  write("repeated.jsonl", repeated);
  Strings all = settings + Strings{"train.max_duration=20ba", "train.shuffle=false",
                                   "data.eval.enabled=false", "log.level=error"};
  if (name.ends_with("adapter")) all = all + from_adapter(name);

  Assembled built(all);
  const auto trained = [&] {
    return detail::without_base(*built.setup.model, built.setup.model->unique_parameters());
  };
  TensorMap first_gradients;
  built.setup.algorithms.push_back(std::make_shared<Meddler>(Event::AFTER_TRAIN_BATCH, [&](State&) {
    if (first_gradients.empty()) first_gradients = gradients_of(trained());
  }));
  Trainer(built.setup).fit();

  const TensorMap expected = read_safetensors(golden / (name + ".safetensors"));
  check_all_close(first_gradients, under(expected, "grad/"), kTolerance);
  check_all_close(trained(), under(expected, "final/"), kTolerance);
  for (const auto& [key, values] : under(expected, "logged/")) {
    CAPTURE(key);
    std::vector<double> own;
    for (const auto& [batch, value] : logged("run", key)) own.push_back(value);
    check_close(at::tensor(own), values, kTolerance);
  }
}

}  // namespace tactus::test
