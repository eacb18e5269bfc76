#include "core/strings.h"
#include "support/recipes.h"
#include "tactus/tokenizers/tokenizer.h"
#include "tactus/train/logger.h"
#include "tactus/train/saved_state.h"

namespace tactus::test {
namespace {

struct CheckpointWatcher : Callback {
  void checkpoint_written(const State& /*state*/, Control& /*control*/,
                          const WrittenCheckpoint& written) override {
    CHECK(fs::exists(written.path / "manifest.json"));
    seen[written.timestamp.batch] = written.path.filename();
  }

  std::map<std::int64_t, std::string> seen;
};

struct RankCounter : Callback {
  void batch_end(const State& /*state*/, Control& /*control*/) override { ++batches; }
  void save_rank_state(SavedState& saved) const override {
    saved.values["batches"] = batches;
    saved.tensors["ones"] = at::ones({batches});
  }
  void load_rank_state(const SavedState& saved) override {
    batches = saved.values.at("batches");
    CHECK(saved.tensors.at("ones").numel() == batches);
  }

  std::int64_t batches = 0;
};

}  // namespace

TEST_CASE_METHOD(Workspace, "a callback hears of each checkpoint once it is on the disk") {
  const auto watcher = std::make_shared<CheckpointWatcher>();
  fit(with(saving_setup("run"), watcher));
  CHECK(watcher->seen == std::map<std::int64_t, std::string>{
                             {4, "checkpoint-4"}, {8, "checkpoint-8"}, {10, "checkpoint-10"}});
}

TEST_CASE_METHOD(Workspace, "a callback sees the parameter groups and their rates") {
  TrainerSetup setup = toy_setup();
  AdamWOptions options{.lr = 0.05, .weight_decay = 0.1};
  options.groups = {{.match = {"bias"}, .lr = 0.5}};
  setup.optimizer = std::make_shared<AdamW>(options);
  std::map<std::string, double> rates;
  fit(with(setup, at_event(Event::BATCH_END, 6, [&](const State& state, Control&) {
             for (const OptimizerGroup& group : state.parameter_groups()) {
               for (const std::string& name : group.parameters) rates[name] = group.learning_rate;
             }
           })));
  // The sixth step is taken a quarter of the way down the schedule.
  CHECK_THAT(rates.at("hidden"), WithinRel(0.05 * 0.75, 1e-9));
  CHECK_THAT(rates.at("bias"), WithinRel(0.5 * 0.75, 1e-9));
}

TEST_CASE_METHOD(Workspace, "a resumed run's groups have the rate of its latest step") {
  CHECK_THROWS(fit(with(saving_setup("run"), crash_at(Event::BATCH_END, 6))));
  const Trainer resumed(saving_setup("run"));
  CHECK_THAT(resumed.state().parameter_groups().at(0).learning_rate, WithinRel(0.05 * 0.85, 1e-9));
}

TEST_CASE_METHOD(Workspace, "texts, tables and files reach metrics.jsonl with the numbers") {
  write("plot.png", "picture");
  fit(with(saving_setup("run"), at_event(Event::BATCH_END, 2, [](const State&, Control& control) {
             control.log_text("note", "two\nlines");
             control.log_table("worst", {{"text", "loss"}, {{"a", "1"}}});
             control.log_file("plot", "plot.png");
             CHECK_THROWS(control.log_file("plot", "absent.png"));
             control.log("size", 1);
             CHECK_THROWS(control.log_text("size", "one"));
             CHECK_THROWS(control.log_table("ragged", {{"text", "loss"}, {{"a"}}}));
           })));
  const nlohmann::json line = metrics_of("run", "train").at(1);
  CHECK(line["note"]["text"] == "two\nlines");
  CHECK(line["worst"]["columns"] == Strings{"text", "loss"});
  CHECK(line["worst"]["rows"][0] == Strings{"a", "1"});
  CHECK(contents_of(line["plot"]["file"].get<std::string>()) == "picture");
}

TEST_CASE_METHOD(Workspace, "a rank's own state survives a resume") {
  CHECK_THROWS(fit(with(with(saving_setup("run"), std::make_shared<RankCounter>()),
                        crash_at(Event::BATCH_END, 6))));
  const auto resumed = std::make_shared<RankCounter>();
  fit(with(saving_setup("run"), resumed));
  CHECK(resumed->batches == 10);
}

TEST_CASE_METHOD(Project, "a callback knows each sample's file and line, and can decode it") {
  write("train.txt", "\n" + contents_of("train.txt"));
  const Strings lines = detail::split(contents_of("train.txt"), '\n');
  std::int64_t checked = 0;
  const auto check_samples = [&](const State& state, Control&) {
    const Batch& batch = state.batch();
    const Tokenizer& tokenizer = *state.model().tokenizer();
    for (std::int64_t i = 0; i < batch.samples(); ++i, ++checked) {
      const SampleOrigin& origin = batch.origins.at(i);
      CHECK(fs::equivalent(*origin.file, "train.txt"));
      const std::vector<TokenId> words = tokenizer.encode(lines.at(origin.line - 1));
      const std::vector<TokenId> ids = batch.ids_of(i);
      REQUIRE(ids.size() == words.size() + 2);
      const at::Tensor labels = batch.at("labels").slice(0, batch.offsets[i], batch.offsets[i + 1]);
      for (std::size_t token = 0; token < words.size(); ++token) {
        const auto label = labels[static_cast<std::int64_t>(token) + 1].item<TokenId>();
        CHECK(words[token] == (label < 0 ? ids[token + 1] : label));
      }
      CHECK_THAT(tokenizer.decode(ids), ContainsSubstring("[CLS]"));
    }
  };
  Assembled built({"train.max_duration=1ep", "train.microbatch_size=3"});
  fit(with(std::move(built.setup), at_event(Event::BEFORE_FORWARD, -1, check_samples)));
  CHECK(checked == 38);
}

TEST_CASE_METHOD(Project, "under eval a callback has the run's folder and the checkpoint's clock") {
  train();
  const Registry registry = standard_registry();
  const detail::Recipe recipe(detail::RecipeSource{"recipe.toml"}, registry);
  std::int64_t batch = 0;
  fs::path folder;
  Trainer(with(detail::assemble_for_evaluation(recipe, "run/checkpoints/checkpoint-8"),
               at_event(Event::EVAL_END, -1,
                        [&](const State& state, Control&) {
                          batch = state.timestamp().batch;
                          folder = state.run_dir();
                        })))
      .eval();
  CHECK(batch == 8);
  CHECK(fs::equivalent(folder, "run"));
}

TEST_CASE_METHOD(Project, "the stock program scores a run that has a callback which it lacks") {
  write("recipe.toml", contents_of("recipe.toml") + "[[callbacks]]\ntype = 'lowest_loss'\n");
  REQUIRE(Program(train_arguments(), "custom_callback").finish().status == 0);
  const Outcome scored = run_tactus({"eval", "run", "--json"});
  CHECK_THAT(scored.err, ContainsSubstring("lowest_loss"));
  CHECK(nlohmann::json::parse(scored.out)["loss"] == metrics_of("run", "eval").back()["loss"]);
}

TEST_CASE("a batch that was built by hand counts its samples") {
  CHECK(Batch{.per_sample = {{"x", at::zeros({5, 2})}}}.samples() == 5);
  CHECK(Batch{.per_token = {{"input_ids", at::zeros({7})}}, .offsets = {0, 3, 7}}.samples() == 2);
  CHECK(Batch().samples() == 0);
}

}  // namespace tactus::test
