#include <random>

#include "checkpoint/run_folder.h"
#include "support/toys.h"
#include "tactus/callbacks/lr_finder.h"
#include "tactus/callbacks/reduce_on_plateau.h"
#include "tactus/optim/sgd.h"
#include "tactus/train/callback_harness.h"

namespace tactus::test {
namespace {

std::shared_ptr<Callback> scale_at(std::int64_t batch, double factor) {
  return at_event(Event::BATCH_END, batch, [=](const State& state, Control& control) {
    control.set_learning_rate_scale(state.learning_rate_scale() * factor);
  });
}

std::vector<double> rates_in(const fs::path& run) {
  std::vector<double> rates;
  for (const nlohmann::json& step : metrics_of(run, "train")) rates.push_back(step["lr"]);
  return rates;
}

bool has_same_weights(const TensorMap& some, const TensorMap& others) {
  return std::ranges::all_of(
      some, [&](const auto& entry) { return entry.second.equal(others.at(entry.first)); });
}

std::shared_ptr<Callback> plateau_like_torch(const nlohmann::json& given) {
  const bool is_absolute = given.contains("threshold_mode");
  ReduceOnPlateauOptions options{
      .mode = given.contains("mode") ? BestMode::Max : BestMode::Auto,
      .threshold_mode = is_absolute ? ThresholdMode::Absolute : ThresholdMode::Relative};
  options.factor = given.value("factor", options.factor);
  options.patience = given.value("patience", options.patience);
  options.threshold = given.value("threshold", options.threshold);
  options.cooldown = given.value("cooldown", options.cooldown);
  options.min_lr = given.value("min_lr", options.min_lr);
  return std::make_shared<ReduceOnPlateau>(options);
}

// Runs a finder on losses that are a function of the rate.
std::shared_ptr<LrFinder> swept(const std::function<double(double)>& loss_at,
                                Time length = "1000ba") {
  log::set_level(log::Level::Error);
  auto finder = std::make_shared<LrFinder>();
  CallbackHarness harness(finder, {.max_duration = length});
  while (!harness.stop_requested() && !harness.state().progress().reached_max_duration()) {
    harness.emit(Event::BEFORE_DATALOADER);
    harness.step(loss_at(0.1 * harness.state().learning_rate_scale()));
  }
  harness.finish();
  return finder;
}

}  // namespace

TEST_CASE_METHOD(Workspace, "a callback's scale multiplies the schedule, and survives a resume") {
  fit(saving_setup("plain"));
  const TensorMap whole = fit(with(saving_setup("whole"), scale_at(3, 0.25)));
  std::vector<double> expected = rates_in("plain");
  for (double& rate : expected | std::views::drop(3)) rate *= 0.25;
  CHECK(rates_in("whole") == expected);

  CHECK_THROWS(
      fit(with(with(saving_setup("broken"), scale_at(3, 0.25)), crash_at(Event::BATCH_END, 6))));
  CHECK(has_same_weights(fit(saving_setup("broken")), whole));
}

TEST_CASE("the scale reaches the optimizer") {
  TrainerSetup slower = toy_setup();
  slower.optimizer = std::make_shared<AdamW>(AdamWOptions{.lr = 0.025});
  const auto halve = at_event(Event::FIT_START, -1, [](const State&, Control& control) {
    control.set_learning_rate_scale(0.5);
  });
  CHECK(has_same_weights(fit(with(toy_setup(), halve)), fit(slower)));
  CHECK_THROWS_WITH(fit(with(toy_setup(), scale_at(1, GENERATE(kNaN, -1.0)))),
                    ContainsSubstring("must be finite and at least 0"));
}

TEST_CASE_METHOD(Workspace, "a rollback takes the scale back to the checkpoint's") {
  TrainerSetup setup = with(with(saving_setup("run"), scale_at(2, 0.5)), scale_at(5, 0.5));
  setup.schedule = nullptr;
  setup.recovery = {.rollback = true, .skip_batches = 1};
  setup.algorithms = {std::make_shared<Meddler>(Event::AFTER_LOSS, [](State& state) {
    if (state.timestamp().batch == 6) state.loss_sums()[0] = state.loss_sums()[0] * kNaN;
  })};
  fit(setup);
  REQUIRE_THAT(contents_of("run/history.jsonl"), ContainsSubstring("rollback"));
  CHECK(rates_in("run")[4] == 0.025);
  CHECK(rates_in("run").back() == 0.0125);
}

// The golden file comes from make_golden.py.
TEST_CASE("reduce_on_plateau gives the rates of PyTorch, however often it is resumed") {
  log::set_level(log::Level::Error);
  const bool resumes = GENERATE(false, true);
  const std::string golden = contents_of(source_folder() / "tests/callbacks/plateau_golden.json");
  for (const nlohmann::json& each : nlohmann::json::parse(golden)) {
    CAPTURE(each["options"].dump());
    CallbackHarness harness(plateau_like_torch(each["options"]));
    for (const nlohmann::json& score : each["scores"]) {
      harness.step(1, {{"loss", score.is_null() ? kNaN : score.get<double>()}});
      if (resumes) harness.resume(plateau_like_torch(each["options"]));
    }
    const std::vector<double> rates = harness.logged("lr");
    REQUIRE(rates.size() == each["rates"].size());
    CHECK(rates.back() < rates.front());
    for (std::size_t i = 0; i < rates.size(); ++i) {
      REQUIRE_THAT(rates[i], WithinRel(each["rates"][i].get<double>(), 1e-12));
    }
  }
}

TEST_CASE("a negative loss that stays the same is a plateau too") {
  CallbackHarness harness(plateau_like_torch({{"patience", 0}}));
  for (int step = 0; step < 2; ++step) harness.step(1, {{"loss", -3}});
  CHECK_THAT(harness.state().learning_rate_scale(), WithinRel(0.1));
}

TEST_CASE("the rate finder suggests where the loss falls fastest, and stops when it diverges") {
  std::mt19937 generator(GENERATE(1, 2, 3));  // NOLINT(bugprone-random-generator-seed)
  std::normal_distribution<double> noise(0, 0.05);
  const double offset = GENERATE(2, -5);
  // It is steepest at 1e-3.
  const auto finder = swept([&](double rate) {
    return rate > 0.5 ? 100 : offset - std::tanh(std::log10(rate) + 3) + noise(generator);
  });
  CHECK_THAT(std::log10(finder->suggestion().value_or(1)), WithinAbs(-3, 0.4));
  CHECK_THAT(finder->curve().front().rate, WithinRel(1e-7));
  CHECK(std::ranges::count(finder->curve(), 100, &LrFinder::Point::loss) == 3);

  const auto flat = swept([&](double) { return offset + noise(generator); });
  CHECK_FALSE(flat->suggestion());
  CHECK(flat->curve().size() == 100);
  CHECK_THAT(flat->curve().back().rate, WithinRel(10.0));
}

TEST_CASE("the rate finder copes with a short run, and with a loss that is never finite") {
  CHECK(swept([](double) { return 1; }, "20ba")->curve().back().rate > 1);
  CHECK_FALSE(swept([](double) { return kNaN; })->suggestion());
}

TEST_CASE_METHOD(Workspace, "the rate finder leaves nothing that a real run would go on from") {
  const auto finder = std::make_shared<LrFinder>(LrFinderOptions{.min_lr = 1e-4, .max_lr = 1e3});
  TrainerSetup trial = with(saving_setup("run", {.interval = "1ba"}), finder);
  trial.optimizer = std::make_shared<Sgd>(SgdOptions{.lr = 1});
  trial.train.max_duration = "1000ba";
  CHECK(has_same_weights(fit(trial), Regression().weights()));
  CHECK(finder->curve().size() < 100);
  CHECK(metrics_of("run", "event").at(0)["suggested_lr"] == finder->suggestion().value_or(0));
  CHECK(metrics_of("run", "eval").empty());
  CHECK_THAT(contents_of("run/lr_finder.svg"), ContainsSubstring("suggested: "));
  CHECK(detail::RunFolder("run").checkpoints().empty());

  CHECK(has_same_weights(fit(saving_setup("run")), fit(saving_setup("fresh"))));
  CHECK(rates_in("run") == rates_in("fresh"));

  const auto before = tree_of("run");
  CHECK_THAT(input_error_of([] { fit(with(saving_setup("run"), std::make_shared<LrFinder>())); }),
             ContainsSubstring("the run is already at batch 10"));
  CHECK(tree_of("run") == before);
}

}  // namespace tactus::test
