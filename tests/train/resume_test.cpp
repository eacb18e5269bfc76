#include <atomic>

#include "support/toys.h"
#include "tactus/train/saved_state.h"

namespace tactus::test {
namespace {

// Keeps the best loss so far and its patience, as an early stopper would, and a tensor.
class Patience : public Callback {
  void eval_end(const State& state, Control& control) override {
    const double loss = state.evaluations().at("eval").metrics.at("loss");
    waited_ = loss < best_ - 0.05 ? 0 : waited_ + 1;
    best_ = std::min(best_, loss);
    control.log("waited", waited_);
    control.log("best", best_);
  }
  void epoch_start(const State& /*state*/, Control& control) override {
    control.log("epochs_started", (started_ += 1).item<double>());
  }
  void epoch_end(const State& /*state*/, Control& control) override {
    control.log("epoch_ended", 1);
  }
  void save_state(SavedState& saved) const override {
    saved = {{{"best", best_}, {"waited", waited_}}, {{"started", started_}}};
  }
  void load_state(const SavedState& saved) override {
    best_ = saved.values.at("best");
    waited_ = saved.values.at("waited");
    started_ = saved.tensors.at("started");
  }

  double best_ = std::numeric_limits<double>::infinity();
  int waited_ = 0;
  at::Tensor started_ = at::zeros({});
};

class CountingPoints : public Points {
 public:
  using Points::Points;
  // Without one of its own, some samples are read to tell it from other data.
  std::string fingerprint() const override { return "counted"; }
  Batch load(std::span<const std::int64_t> indices) const override {
    ++loads;
    return Points::load(indices);
  }
  mutable std::atomic<int> loads = 0;
};

void crash(TrainerSetup setup, Event event, std::int64_t batch) {
  REQUIRE_THROWS_WITH(fit(with(std::move(setup), crash_at(event, batch))),
                      ContainsSubstring("crash"));
}

TrainerSetup resuming(const fs::path& dir, const std::string& name) {
  TrainerSetup setup = saving_setup(dir);
  setup.run.resume = name;
  return setup;
}

}  // namespace

TEST_CASE_METHOD(OnEachDevice,
                 "a crash at any event resumes to the same weights, metrics and checkpoints") {
  const Time saves = GENERATE(as<Time>(), "1ba", "3ba", "1ep", "1iter");
  const auto setup = [&](const fs::path& dir) {
    TrainerSetup made = with(
        saving_setup(dir, {.interval = saves, .keep = 2, .keep_every = 3, .best_metric = "loss"}),
        std::make_shared<Patience>());
    made.train.max_duration = "3ep";
    made.train.iteration_length = "2ep";
    return made;
  };
  const TensorMap expected = fit(setup("unbroken"));

  const std::vector<std::pair<Event, std::int64_t>> moments = {
      {Event::AFTER_BACKWARD, 0},   {Event::BATCH_END, 2},         {Event::BATCH_START, 3},
      {Event::BATCH_CHECKPOINT, 4}, {Event::EPOCH_END, 4},         {Event::EVAL_END, 4},
      {Event::EPOCH_START, 4},      {Event::AFTER_TRAIN_BATCH, 6}, {Event::ITERATION_END, 8},
      {Event::ITERATION_START, 8},  {Event::EPOCH_CHECKPOINT, 12}, {Event::FIT_END, 12}};
  for (const auto& [event, batch] : moments) {
    CAPTURE(saves.to_string(), to_string(event), batch);
    fs::remove_all("broken");
    crash(setup("broken"), event, batch);
    CHECK(identical(fit(setup("broken")), expected));
    CHECK(metrics_of("broken") == metrics_of("unbroken"));
    CHECK(names_in("broken/checkpoints") == names_in("unbroken/checkpoints"));
  }
}

TEST_CASE_METHOD(OnEachDevice, "a resume reads none of the data that it has passed") {
  const auto data = std::make_shared<CountingPoints>(4000);
  const auto setup = [&](Time length) {
    TrainerSetup made = saving_setup("run", {.interval = "1dur"});
    made.train_data = data;
    made.train = {.max_duration = length, .batch_size = 4, .loader_threads = 0};
    return made;
  };
  fit(setup("500ba"));
  data->loads = 0;
  fit(setup("503ba"));
  CHECK(data->loads == 3);
}

TEST_CASE_METHOD(OnEachDevice, "a finished run says so, and a longer one carries on") {
  fit(saving_setup("run"));
  const auto finished = tree_of("run");
  Strings events;
  CHECK_THAT(log_of([&] { fit(with(saving_setup("run"), recorder(events))); }),
             ContainsSubstring("already finished"));
  CHECK(events == Strings{"INIT", "BEFORE_LOAD", "AFTER_LOAD"});
  CHECK(tree_of("run") == finished);

  const auto longer = [](const fs::path& dir) {
    TrainerSetup setup = saving_setup(dir);
    setup.train.max_duration = "15ba";
    return setup;
  };
  TensorMap extended;
  CHECK_THAT(log_of([&] { extended = fit(longer("run")); }), !ContainsSubstring("jumps"));
  CHECK(identical(extended, fit(longer("at-once"))));
}

TEST_CASE_METHOD(OnEachDevice, "a damaged checkpoint is passed over with a warning, and kept") {
  const TensorMap expected = fit(saving_setup("run"));
  flip_bit("run/checkpoints/checkpoint-10/optimizer.safetensors", 300);
  fs::remove("run/checkpoints/checkpoint-8/manifest.json");
  CHECK_THAT(log_of([&] { CHECK(identical(fit(saving_setup("run")), expected)); }),
             ContainsSubstring("checkpoint-10/optimizer.safetensors: its contents do not match") &&
                 ContainsSubstring("checkpoint-8/manifest.json: the file is missing") &&
                 ContainsSubstring("Resuming from run/checkpoints/checkpoint-4"));
  CHECK(fs::exists("run/checkpoints/checkpoint-10.set-aside"));
  CHECK(metrics_of("run", "train").size() == 10);
}

TEST_CASE_METHOD(OnEachDevice, "a run that may not resume stops and touches nothing") {
  fit(saving_setup("run"));
  TrainerSetup setup = saving_setup("run");
  std::string cause;
  SECTION("all checkpoints are damaged") {
    for (const char* name : {"checkpoint-4", "checkpoint-8", "checkpoint-10"}) {
      write(fs::path("run/checkpoints") / name / "state.json", "");
    }
    cause = "every checkpoint is damaged";
  }
  SECTION("an interrupted copy left no JSON") {
    for (const char* name : {"checkpoint-4", "checkpoint-8", "checkpoint-10"}) {
      for (const char* file : {"state.json", "manifest.json"}) {
        fs::remove(fs::path("run/checkpoints") / name / file);
      }
    }
    cause = "every checkpoint is damaged";
  }
  SECTION("the checkpoints are on a disk that is not mounted") {
    fs::remove_all("run/checkpoints");
    fs::create_directory_symlink("../unmounted", "run/checkpoints");
    cause = "cannot read the checkpoints";
  }
  SECTION("never") {
    setup.run.resume = "never";
    cause = "already holds a run";
  }
  SECTION("a name that does not exist") {
    setup.run.resume = "checkpoint-5";
    cause =
        "checkpoint-5: no such checkpoint; the run has checkpoint-10, checkpoint-4, checkpoint-8";
  }
  SECTION("a named checkpoint is damaged") {
    flip_bit("run/checkpoints/checkpoint-8/model.safetensors", 9);
    setup.run.resume = "checkpoint-8";
    cause = "do not match their checksum";
  }
  SECTION("another run's checkpoint") {
    fit(saving_setup("other"));
    setup.run.resume = "other";
    cause = "is not of the run in run";
  }
  SECTION("other data") {
    setup.train_data = std::make_shared<Points>(15);
    cause = "these have changed: the training data";
  }
  SECTION("another seed") {
    setup.run.seed = 1;
    cause = "these have changed: the seed";
  }
  SECTION("another shape") {
    setup.model = std::make_shared<Regression>(5);
    cause = "of another shape: hidden";
  }
  SECTION("its identity is lost") {
    fs::remove("run/run.json");
    cause = "run.resume = \"checkpoint-10\"";
  }
  const auto before = tree_of("run");
  CHECK_THAT(input_error_of([&] { fit(setup); }), ContainsSubstring(cause));
  CHECK(tree_of("run") == before);
}

TEST_CASE_METHOD(OnEachDevice, "allow_changes resumes on data that ends before the saved place") {
  fit(saving_setup("run"));
  TrainerSetup setup = saving_setup("run");
  setup.train_data = std::make_shared<Points>(5);
  setup.train.max_duration = "13ba";
  setup.run.allow_changes = true;
  CHECK_THAT(log_of([&] { fit(setup); }),
             ContainsSubstring("although these have changed: the training data"));
  CHECK(metrics_of("run", "train").back()["sample"] == 36 + 4 + 1 + 4);
}

TEST_CASE_METHOD(OnEachDevice, "naming an earlier checkpoint goes back to it and loses none") {
  const TensorMap expected = fit(saving_setup("run"));
  crash(resuming("run", "checkpoint-4"), Event::BATCH_END, 6);
  CHECK(names_in("run/checkpoints") ==
        Strings{"checkpoint-10.set-aside", "checkpoint-4", "checkpoint-8.set-aside", "latest"});

  SECTION("the same command does not go back a second time") {
    crash(resuming("run", "checkpoint-4"), Event::BATCH_END, 9);
    CHECK(Trainer(resuming("run", "checkpoint-4")).state().timestamp().batch == 8);
    CHECK(identical(fit(resuming("run", "checkpoint-4")), expected));
  }
  SECTION("one that was set aside can be named") {
    crash(resuming("run", "checkpoint-8.set-aside"), Event::FIT_START, 8);
    CHECK(identical(fit(resuming("run", "checkpoint-8.set-aside")), expected));
  }
}

TEST_CASE_METHOD(OnEachDevice, "a copy of a run does not share a linked checkpoint folder") {
  fs::create_directories("run");
  fs::create_directory("disk");
  fs::create_directory_symlink("../disk", "run/checkpoints");
  fit(saving_setup("run"));
  fs::copy("run", "copy", fs::copy_options::recursive | fs::copy_options::copy_symlinks);
  CHECK_THAT(input_error_of([] { fit(saving_setup("copy")); }),
             ContainsSubstring("is a link to the checkpoints of"));
  fs::rename("run", "moved");
  CHECK_NOTHROW(fit(saving_setup("moved")));
}

TEST_CASE_METHOD(OnEachDevice, "a run begun from another's checkpoint continues from its own") {
  const TensorMap expected = fit(saving_setup("first"));
  const auto first = tree_of("first");
  crash(resuming("second", "first/checkpoints/checkpoint-4"), Event::BATCH_END, 7);
  crash(resuming("second", "first/checkpoints/checkpoint-4"), Event::BATCH_END, 9);
  CHECK(tree_of("first") == first);

  fs::remove_all("first");
  Trainer trainer(resuming("second", "first/checkpoints/checkpoint-4"));
  CHECK(trainer.loaded().value_or(LoadResult{}).path == "second/checkpoints/checkpoint-8");
  trainer.fit();
  CHECK(identical(trainer.state().model().weights(), expected));
  CHECK(metrics_of("second", "train").size() == 6);
}

TEST_CASE_METHOD(OnEachDevice, "a run folder can be moved or copied") {
  const TensorMap expected = fit(saving_setup("unbroken"));
  crash(saving_setup("run"), Event::BATCH_END, 6);
  fs::copy("run", "copy", fs::copy_options::recursive);  // which turns `latest` into a folder
  fs::rename("run", "moved");
  for (const char* dir : {"copy", "moved"}) {
    CHECK_THAT(log_of([&] { CHECK(identical(fit(saving_setup(dir)), expected)); }),
               ContainsSubstring("at batch 4"));
    CHECK(fs::read_symlink(fs::path(dir) / "checkpoints/latest") == "checkpoint-10");
  }
}

TEST_CASE_METHOD(OnEachDevice,
                 "a folder's own recipe.toml or metrics.jsonl is never written over") {
  write(fs::path("mine") / GENERATE("recipe.toml", "metrics.jsonl"), "precious");
  CHECK_THAT(input_error_of([] { fit(saving_setup("mine")); }),
             ContainsSubstring("would be replaced"));
}

TEST_CASE_METHOD(OnEachDevice,
                 "a second Trainer on a folder is refused until the first has closed") {
  Trainer first(saving_setup("run"));
  CHECK_THAT(input_error_of([] { fit(saving_setup("run")); }),
             ContainsSubstring("another process"));
  first.close();
  CHECK_NOTHROW(fit(saving_setup("run")));
}

}  // namespace tactus::test
