// The golden values come from make_job_golden.py.
#include <numeric>

#include "core/json.h"
#include "support/devices.h"
#include "support/golden.h"
#include "support/jobs.h"
#include "support/recipes.h"
#include "tactus/weights/safetensors.h"
#include "tasks/question_answerer/answer_report.h"
#include "tasks/tagger/entities.h"

namespace tactus::test {
namespace {

struct Job {
  std::string name;
  std::string family;
  Strings settings;
};

nlohmann::json job_figures() {
  return detail::read_json_object(golden_folder("jobs") / "expected.json");
}

Strings taught_by(const fs::path& teacher) {
  return {"algorithms.distillation.teacher=" + (golden_folder("") / teacher).string(),
          "algorithms.distillation.alpha=0.7", "algorithms.distillation.temperature=3"};
}

std::vector<Job> all_jobs() {
  const Strings single = {"model.type=classifier", "data.train.label=class"};
  const Strings multi = {"model.type=classifier", "model.problem_type=multi_label",
                         "data.train.label=classes"};
  const Strings numbers = {"model.type=regressor", "data.train.label=[x, y]"};
  const Strings tags = {"model.type=tagger", "data.train.label=tags"};
  const Strings pairs = {"model.type=embedder", "data.train.field=[query, match]"};
  const Strings answers = {"model.type=question_answerer",
                           "model.may_abstain=true",
                           "model.max_answer_length=3",
                           "data.train.type=squad",
                           "data.train.stride=4",
                           "data.train.layout=",
                           "data.train.files=" + (golden_folder("jobs") / "squad.json").string()};
  return {
      {"balanced", "bert", single + Strings{"model.class_weights=balanced"}},
      {"weighted", "bert",
       single + Strings{"model.class_weights.eel=4", "algorithms.label_smoothing={}"}},
      {"multi_label", "bert", multi},
      {"balanced_multi_label", "bert", multi + Strings{"model.class_weights=balanced"}},
      {"binary",
       "bert",
       {"model.type=classifier", "model.problem_type=binary", "data.train.label=flag",
        "model.class_weights=[2, 5]"}},
      {"two_targets", "bert", numbers},
      {"entities", "bert", tags},
      {"bert_answers", "bert", answers},
      {"roberta_answers", "roberta", answers},
      {"distilbert_answers", "distilbert", answers + Strings{"model.classifier_dropout=0"}},
      {"modernbert_answers", "modernbert", answers},
      {"pairs", "bert", pairs},
      {"triplets", "modernbert",
       pairs + Strings{"model.pooling=cls", "data.train.field=[query, match, other]"}},
      {"decoder_pairs", "llama", pairs + Strings{"model.pooling=last"}},
      {"taught_classifier", "bert", single + taught_by("jobs/classifier_teacher")},
      {"taught_multi_label", "bert", multi + taught_by("jobs/multi_label_teacher")},
      {"taught_regressor", "bert", numbers + taught_by("jobs/regressor_teacher")},
      {"taught_tagger", "bert", tags + taught_by("jobs/tagger_teacher")},
      {"taught_answers", "bert", answers + taught_by("jobs/question_answerer_teacher")},
      {"taught_pairs", "bert", pairs + taught_by("distilbert")},
      {"taught_masked_lm", "distilbert", taught_by("bert")},
      {"taught_causal_lm", "gpt2", Strings{"model.type=causal_lm"} + taught_by("llama")},
  };
}

// The rows, with the labels that transformers was given in place of random ones.
std::shared_ptr<Dataset> with_labels(const Dataset& rows, const at::Tensor& labels) {
  std::vector<std::int64_t> all(rows.size());
  std::iota(all.begin(), all.end(), 0);
  const Batch batch = rows.load(all);
  return std::make_shared<GoldenBatches>(TensorMap{{"input_ids", batch.at("input_ids")},
                                                   {"labels", labels},
                                                   {"lengths", at::tensor(batch.offsets).diff()}});
}

void check_figures(const Evaluation& actual, const nlohmann::json& expected) {
  for (const auto& [name, value] : expected.items()) {
    CAPTURE(name);
    if (value.is_number()) {
      CHECK_THAT(actual.metrics.at(name), WithinAbs(value.get<double>(), 1e-5));
      continue;
    }
    nlohmann::json counts;
    for (const Strings& row : actual.tables.at(name).rows) {
      nlohmann::json& own = counts.emplace_back();
      for (const std::string& cell : std::span(row).subspan(1)) own.push_back(std::stoi(cell));
    }
    CHECK(counts == value);
  }
}

}  // namespace

TEST_CASE_METHOD(OnEachDevice, "each job's loss, gradients and metrics match its usual library") {
  static const TensorMap all = read_safetensors(golden_folder("jobs") / "expected.safetensors");
  const Job job = GENERATE(from_range(all_jobs()));
  CAPTURE(job.name);
  const TensorMap golden = under(all, job.name + "/");
  write("recipe.toml", std::format(R"(model.from = "{}"
data.train = {{type = "jsonl", files = ["{}"], max_length = 16, layout = "lines"}}
train = {{max_duration = "1ba", batch_size = 100, microbatch_size = 17, shuffle = false}}
)",
                                   golden_folder(job.family).string(),
                                   (golden_folder("jobs") / "rows.jsonl").string()));
  Assembled built(job.settings);
  TrainerSetup& setup = built.setup;
  if (golden.contains("labels")) {
    setup.train_data = with_labels(*setup.train_data, golden.at("labels"));
  }
  setup.evaluators = {{.data = setup.train_data}};
  setup.run = test_run();
  setup.callbacks.clear();
  Trainer trainer(std::move(setup));
  const TensorMap parameters = trainer.state().model().unique_parameters();
  detail::copy_weights(parameters, under(golden, "head/"));

  check_figures(trainer.eval().at("eval"), job_figures()["metrics"].at(job.name));
  trainer.fit();
  CHECK_THAT(trainer.state().loss(), WithinRel(golden.at("loss").item<double>(), 1e-4));
  check_all_close(gradients_of(parameters), under(golden, "grad/"), 1e-4, 1e-6);
}

TEST_CASE("entities are found as seqeval finds them, also among tags that break the scheme") {
  const nlohmann::json cases = job_figures()["entities"];
  REQUIRE_FALSE(cases.empty());
  for (const nlohmann::json& each : cases) {
    nlohmann::json found = nlohmann::json::array();
    for (const auto& [type, begin, end] : tasks::entities_in(each[0].get<Strings>())) {
      found.push_back({type, begin, end - 1});
    }
    CHECK(found == each[1]);
  }
  CHECK(tasks::entity_types({"O", "B-PER", "I-PER", "U-LOC"}) == Strings{"LOC", "PER"});
  CHECK(tasks::entity_types({"B", "E", "H"}).empty());
}

TEST_CASE("answers are scored as SQuAD's script scores them") {
  const nlohmann::json cases = job_figures()["answers"];
  REQUIRE_FALSE(cases.empty());
  for (const nlohmann::json& each : cases) {
    CAPTURE(each.dump());
    const tasks::AnswerScore score = tasks::score_answer(each[1], {each[0].get<std::string>()});
    CHECK(score.exact_match == each[2].get<double>());
    CHECK_THAT(score.f1, WithinAbs(each[3].get<double>(), 1e-12));
  }
}

}  // namespace tactus::test
