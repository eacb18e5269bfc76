// The golden values come from make_task_golden.py.
#include "support/devices.h"
#include "support/foreign.h"
#include "support/recipes.h"
#include "tactus/train/task_metrics.h"

namespace tactus::test {
namespace {

fs::path task_golden(const char* name) {
  return source_folder() / "tests/parity/golden/tasks" / name;
}

// The pairs, with the labels that transformers was given in place of random ones.
class WithGoldenLabels : public Dataset {
 public:
  WithGoldenLabels(const Dataset& pairs, const TensorMap& golden)
      : all_(pairs.load(std::array<std::int64_t, 6>{0, 1, 2, 3, 4, 5})) {
    all_.keys.assign(6, RandomKey(0));
    all_.per_token["labels"] = golden.at("labels");
    all_.per_sample["next_sentence_label"] = golden.at("next_sentence_label");
  }

  std::int64_t size() const override { return all_.samples(); }
  Batch load(std::span<const std::int64_t> indices) const override {
    return all_.slice(indices.front(), indices.back() + 1);
  }

 private:
  Batch all_;
};

// In three unequal parts, as three processes would have it.
double value_in_parts(Metric& metric, const TensorMap& outputs) {
  std::vector<std::vector<double>> partials;
  for (const auto& [begin, end] : {std::pair(0, 7), {7, 7}, {7, 200}}) {
    metric.reset();
    metric.update({}, {{"logits", outputs.at("logits").slice(0, begin, end)},
                       {"targets", outputs.at("targets").slice(0, begin, end)}});
    partials.push_back(metric.partial().value_or(std::vector<double>()));
  }
  metric.reset();
  for (const std::vector<double>& partial : partials) metric.merge(partial);
  return metric.value();
}

}  // namespace

TEST_CASE_METHOD(OnEachDevice,
                 "each task's loss and gradients match transformers, from the same rows") {
  const auto [type, settings] = GENERATE(table<std::string, Strings>({
      {"bert_classifier", {"data.train.label=class"}},
      {"bert_regressor", {"data.train.label=number"}},
      {"bert_tagger", {"data.train.label=tags", "data.train.field=a"}},
      {"bert_pretraining", {"data.train.field=a"}},
      {"bert_mlm", {"model.loss_average=sequence"}},
  }));
  const Kernels kernels = GENERATE(Kernels::Fused, Kernels::Reference);
  CAPTURE(type, kernels);
  const TensorMap golden = read_safetensors(task_golden("expected.safetensors"));
  write("recipe.toml",
        std::format(R"(model = {{type = "{}", from = "{}"}}
data.train = {{type = "jsonl", files = ["{}"], field = ["a", "b"], max_length = 8}}
train = {{max_duration = "1ba", batch_size = 6, microbatch_size = 4, shuffle = false}}
)",
                    type, foreign("reference").string(), task_golden("rows.jsonl").string()));
  Assembled built(settings);
  if (type == "bert_pretraining" || type == "bert_mlm") {
    built.setup.train_data = std::make_shared<WithGoldenLabels>(
        *Assembled({"model.type=bert_mlm"}).setup.train_data, golden);
  }
  built.setup.run = test_run(kernels);
  built.setup.callbacks.clear();
  Trainer trainer(std::move(built.setup));
  const TensorMap parameters = trainer.state().model().unique_parameters();
  detail::copy_weights(parameters, under(golden, type + "/weight/"));
  trainer.fit();
  CHECK_THAT(trainer.state().loss(), WithinRel(golden.at(type + "/loss").item<double>(), 1e-4));
  check_all_close(gradients_of(parameters), under(golden, type + "/grad/"), 1e-4, 1e-7);
}

TEST_CASE("the metrics match scikit-learn and SciPy, also when gathered in parts") {
  const TensorMap golden = read_safetensors(task_golden("expected.safetensors"));
  const int classes = GENERATE(1, 2, 5);
  const TensorMap outputs = under(golden, std::format("{}/", classes));
  for (int kind = 0; kind < outputs.at("scores").numel(); ++kind) {
    CAPTURE(classes, kind);
    Correlation correlation(static_cast<Correlation::Kind>(kind % 2));
    ClassMetric counted(static_cast<ClassMetric::Kind>(kind), classes);
    Metric& metric = classes == 1 ? static_cast<Metric&>(correlation) : counted;
    CHECK_THAT(value_in_parts(metric, outputs),
               WithinAbs(outputs.at("scores")[kind].item<double>(), 1e-12));
  }
}

}  // namespace tactus::test
