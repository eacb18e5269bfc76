#include "cli/input/scored_file.h"
#include "core/strings.h"
#include "support/golden.h"

// Against tests/parity/make_choice_golden.py.
namespace tactus::test {
namespace {

std::vector<nlohmann::json> json_rows_in(const fs::path& file) {
  std::vector<nlohmann::json> rows;
  for (const std::string& line : detail::split(detail::trim(contents_of(file)), '\n')) {
    rows.push_back(nlohmann::json::parse(line));
  }
  return rows;
}

void check_like_lm_eval(const nlohmann::json& golden) {
  const fs::path folder = golden_folder("choices");
  detail::RecipeSource source{folder / golden["model"].get<std::string>()};
  for (auto [key, value] : golden["keys"].get<std::map<std::string, nlohmann::json>>()) {
    if (key == "fewshot_files") value = (folder / value.get<std::string>()).string();
    source.assignments.push_back("data.eval." + key + "=" + value.dump());
  }
  CAPTURE(golden["model"], golden["file"], source.assignments);
  detail::EvalRequest request{.benchmark = "multiple_choice", .output = "rows.jsonl"};
  request.input = folder / golden["file"].get<std::string>();
  request.precision = Precision::Fp32;
  log::set_level(log::Level::Error);
  TrainerSetup setup = detail::assemble_for_file(source, request, standard_registry());
  setup.run = test_run();
  const Evaluation scores = Trainer(std::move(setup)).eval().at("eval");

  const std::vector<nlohmann::json> rows = json_rows_in("rows.jsonl");
  REQUIRE(rows.size() == golden["rows"].size());
  for (std::size_t row = 0; row < rows.size(); ++row) {
    CAPTURE(row);
    const nlohmann::json& expected = golden["rows"][row];
    for (const char* const key : {"context", "accuracy", "accuracy_norm"}) {
      CHECK(rows[row][key] == expected[key]);
    }
    REQUIRE(rows[row]["log_likelihoods"].size() == expected["log_likelihoods"].size());
    for (std::size_t i = 0; i < expected["log_likelihoods"].size(); ++i) {
      CHECK_THAT(rows[row]["log_likelihoods"][i].get<double>(),
                 WithinRel(expected["log_likelihoods"][i].get<double>(), 1e-5));
    }
  }
  if (!golden.contains("accuracy_stderr")) return;
  CHECK_THAT(scores.standard_errors.at("accuracy"),
             WithinAbs(golden["accuracy_stderr"].get<double>(), 1e-12));
}

}  // namespace

TEST_CASE_METHOD(Workspace, "multiple choice has lm-eval's contexts, log-likelihoods and scores") {
  const auto cases = json_rows_in(golden_folder("choices") / "expected.jsonl");
  REQUIRE(cases.size() == 10);
  for (const nlohmann::json& golden : cases) check_like_lm_eval(golden);
}

TEST_CASE("multiple choice has lm-eval's log-likelihoods on other devices too") {
  const OnEachDevice device(GENERATE(from_range(and_any_gpu(
      ops::kBuiltForCuda ? Strings{"emulated GPU"} : Strings{"emulated GPU", "test device"}))));
  check_like_lm_eval(json_rows_in(golden_folder("choices") / "expected.jsonl").at(7));
}

}  // namespace tactus::test
