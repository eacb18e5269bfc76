#include "tactus/train/benchmark.h"

#include "core/strings.h"
#include "support/toys.h"
#include "tactus/callbacks/early_stopper.h"

namespace tactus::test {
namespace {

// Every third of its ten rows is wrong. It runs the model, and draws random numbers.
class ThirdsWrong : public Benchmark {
 public:
  std::int64_t size() const override { return 10; }
  std::vector<std::string> score_names() const override { return {"right", "drawn"}; }
  std::int64_t rows_at_once() const override { return 3; }
  Batch load(std::span<const std::int64_t> indices) const override {
    return Points(size()).load(indices);
  }

  std::vector<RowResult> score(Model& model, const Batch& batch) const override {
    model.forward(batch);
    std::vector<RowResult> results;
    for (const std::int64_t row : batch.indices) {
      if (row == forgotten) continue;
      results.push_back({{{"right", row % 3 == 0 ? 0 : 1}, {"drawn", at::rand({}).item<double>()}},
                         std::string(600, 'q') + "?",
                         "no",
                         "yes",
                         {{"square", row * row}}});
    }
    return results;
  }

  std::int64_t forgotten = -1;
};

TrainerSetup with_benchmark(TrainerSetup setup, Evaluator evaluator = {}) {
  evaluator.name = "quiz";
  if (!evaluator.data) evaluator.data = std::make_shared<ThirdsWrong>();
  setup.evaluators.push_back(std::move(evaluator));
  return setup;
}

}  // namespace

TEST_CASE_METHOD(OnEachDevice, "a benchmark leaves training as it was") {
  const TensorMap scored = fit(with_benchmark(toy_setup(), {.interval = Time("1ba")}));
  for (const auto& [name, weight] : fit(toy_setup())) CHECK(weight.equal(scored.at(name)));
}

TEST_CASE_METHOD(Workspace, "a benchmark reports means, standard errors, rows and wrong answers") {
  const auto setup = [] {
    return with_benchmark(saving_setup("run"), {.rows_file = "rows/at-{batch}.jsonl"});
  };
  fit(setup());
  const nlohmann::json line = metrics_of("run", "eval").back();
  CHECK(line["count"] == 10);
  CHECK(line["right"] == 0.6);
  CHECK_THAT(line["right_stderr"].get<double>(), WithinRel(std::sqrt(0.6 * 0.4 / 9), 1e-12));
  CHECK(!line.contains("loss"));
  REQUIRE(line["wrong_answers"]["rows"].size() == 4);
  CHECK(line["wrong_answers"]["rows"][1] ==
        Strings{"3", std::string(250, 'q') + " … " + std::string(249, 'q') + "?", "no", "yes"});

  const Strings rows = detail::split(detail::trim(contents_of("run/rows/at-10.jsonl")), '\n');
  REQUIRE(rows.size() == 10);
  CHECK(nlohmann::json::parse(rows[7])["square"] == 49);
  CHECK(nlohmann::json::parse(rows[7])["right"] == 1);

  const Trainer resumed(setup());
  CHECK(resumed.state().evaluations().at("quiz").standard_errors.at("right") ==
        line["right_stderr"]);
}

TEST_CASE("max_batches limits a benchmark's rows") {
  Trainer trainer(with_benchmark(toy_setup(), {.max_batches = 2}));
  const Evaluation result = trainer.eval().at("quiz");
  CHECK(result.count == 8);
  CHECK(result.metrics.at("right") == 5.0 / 8);
}

TEST_CASE("a stopper watches a benchmark's scores, and only those") {
  const auto watching = [](const std::string& metric, const std::optional<std::string>& evaluator) {
    const EarlyStopperOptions options{.metric = metric, .evaluator = evaluator};
    return with(with_benchmark(toy_setup(), {.interval = Time("1ba")}),
                std::make_shared<EarlyStopper>(options));
  };
  Trainer trainer(watching("right", "quiz"));
  trainer.fit();
  CHECK(trainer.state().timestamp().batch < 10);
  CHECK_THAT(input_error_of([&] { fit(watching("right", {})); }),
             ContainsSubstring(R"(set evaluator = "quiz")"));
  CHECK_THAT(input_error_of([&] { fit(watching("loss", "quiz")); }),
             ContainsSubstring(R"("quiz" has no "loss")"));
  CHECK_THAT(input_error_of([&] { fit(watching("right_stderr", "quiz")); }),
             ContainsSubstring(R"(no "right_stderr")"));
}

TEST_CASE("a benchmark that loses a row, and rows of what is no benchmark, are refused") {
  const auto careless = std::make_shared<ThirdsWrong>();
  careless->forgotten = 4;
  CHECK_THROWS_WITH(Trainer(with_benchmark(toy_setup(), {.data = careless})).eval(),
                    ContainsSubstring("rows 3 to 5") && ContainsSubstring("2 results for 3 rows"));
  TrainerSetup setup = toy_setup();
  setup.evaluators[0].rows_file = "rows.jsonl";
  CHECK_THAT(input_error_of([&] { fit(setup); }), ContainsSubstring("only a benchmark"));
}

}  // namespace tactus::test
