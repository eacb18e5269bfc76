#include "support/foreign.h"
#include "support/libraries.h"
#include "support/recipes.h"

namespace tactus::test {
namespace {

struct ForeignProject : Project {
  ForeignProject() {
    needs_zip();
    std::string documents;
    for (int i = 0; i < 10; ++i) documents += "a b c\nd e f\ng h\n\n";
    write("train.txt", documents);
    write("recipe.toml", std::format(R"([run]
dir = "run"
device = "cpu"
[model]
type = "bert_pretraining"
from = "{}"
weights = false
[data.train]
files = ["train.txt"]
max_length = 9
[train]
max_duration = "6ba"
batch_size = 4
[optimizer]
lr = 1.0
[scheduler]
type = "constant"
warmup = "10ba"
)",
                                     foreign("reference").string()));
  }
};

void check_loaded(const Trainer& trainer, const TensorMap& expected) {
  TensorMap live = trainer.state().optimizer().state();
  live.merge(trainer.state().model().weights());
  CHECK(expected.size() > 3 * 44);
  for (const auto& [name, tensor] : expected) {
    CAPTURE(name);
    if (name.find("decoder") != std::string::npos) continue;
    CHECK(live.at(name).equal(tensor.view_as(live.at(name))));
  }
  CHECK(live.at("cls.predictions.bias.step").item<double>() == 3);
}

}  // namespace

TEST_CASE_METHOD(ForeignProject, "training goes on from another program's Adam state and clock") {
  const auto [source, expected, samples] = GENERATE(table<fs::path, fs::path, std::int64_t>({
      {"torch/training.pt", "torch/training.safetensors", 12},
      {"torch/copied.pt", "torch/training.safetensors", 12},
      {"composer/rank0.pt", "composer/rank0.safetensors", 6},
      {"deepspeed-0", "deepspeed-0/expected.safetensors", 12},
      {"deepspeed-1", "deepspeed-1/expected.safetensors", 12},
      {"deepspeed-2", "deepspeed-2/expected.safetensors", 12},
      {"deepspeed-3", "deepspeed-3/expected.safetensors", 12},
  }));
  CAPTURE(source);
  Assembled built({"load.from=" + foreign(source).string()});
  Trainer trainer(std::move(built.setup));
  check_loaded(trainer, read_safetensors(foreign(expected)));
  CHECK(trainer.state().timestamp().batch == 3);
  CHECK(trainer.state().timestamp().sample == samples);

  trainer.fit();
  trainer.close();
  CHECK(batches_with("run", "nsp_loss") == Batches{4, 5, 6});
  CHECK_THAT(logged("run", "lr").at(4), WithinRel(0.3, 1e-9));
}

TEST_CASE_METHOD(ForeignProject, "a checkpoint's other keys become user state") {
  const auto user_state = [](const char* source) {
    Assembled built({"load.from=" + foreign(source).string()});
    return Trainer(std::move(built.setup)).state().user_state();
  };
  CHECK(user_state("deepspeed-3") == R"({"last_file": "shard-7", "seen": [1, 2.5]})"_json);
  CHECK(user_state("torch/training.pt") == R"({"note": "mine"})"_json);
}

TEST_CASE_METHOD(ForeignProject,
                 "steps that DeepSpeed skipped stay out of the schedule, also after a resume") {
  const Strings settings = {"load.from=" + foreign("deepspeed-skipping").string(),
                            "callbacks.checkpoint_saver.interval=1ba"};
  Assembled first(settings);
  CHECK_THROWS(fit(with(std::move(first.setup), crash_at(Event::BATCH_END, 6))));
  Assembled second(settings);
  Trainer trainer(std::move(second.setup));
  CHECK(trainer.state().timestamp().batch == 5);
  CHECK(trainer.state().skipped_steps() == 1);
  trainer.fit();
  trainer.close();
  CHECK_THAT(logged("run", "lr").at(5), WithinRel(0.3, 1e-9));
  CHECK_THAT(logged("run", "lr").at(6), WithinRel(0.4, 1e-9));
}

TEST_CASE_METHOD(ForeignProject, "what a checkpoint lacks for continuing is named") {
  const auto error_with = [](const Strings& settings) {
    return input_error_of([&] { const Trainer trainer(std::move(Assembled(settings).setup)); });
  };
  const std::string bare = "load.from=" + foreign("torch/bare.bin").string();
  CHECK_THAT(error_with({bare}), ContainsSubstring("it holds no step count"));
  CHECK_THAT(error_with({bare, "load.clock=false"}), ContainsSubstring("no state of Adam"));
  CHECK_THAT(error_with({"load.from=" + foreign("deepspeed-2").string(), "optimizer.type=sgd"}),
             ContainsSubstring("this run's optimizer does not have"));

  CHECK_THAT(
      error_with(
          {"load.from=" + foreign("composer/rank0.pt").string(), "model.num_attention_heads=3"}),
      ContainsSubstring("num_attention_heads: the weights of") && ContainsSubstring("need 2"));

  Assembled built({bare, "load.weights_only=true"});
  CHECK(identical(Trainer(std::move(built.setup)).state().model().weights(), reference_weights()));
}

}  // namespace tactus::test
