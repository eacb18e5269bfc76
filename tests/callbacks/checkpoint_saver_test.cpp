#include "tactus/callbacks/checkpoint_saver.h"

#include "checkpoint/run_folder.h"
#include "support/toys.h"
#include "tactus/weights/safetensors.h"

namespace tactus::test {
namespace {

// Its "score" peaks at batch 6.
class Scored : public Regression {
  struct Score : Metric {
    explicit Score(const std::int64_t& of_model) : batch(of_model) {}
    void reset() override {}
    void update(const Batch& /*batch*/, const TensorMap& /*outputs*/) override {}
    double value() const override { return static_cast<double>(-std::abs(batch - 6)); }
    const std::int64_t& batch;
  };

  Metrics metrics() const override { return {{"score", std::make_shared<Score>(batch)}}; }

 public:
  std::int64_t batch = 0;
};

TrainerSetup scored(TrainerSetup setup) {
  const auto model = std::make_shared<Scored>();
  setup.model = model;
  setup.train.eval_interval = "3ba";
  return with(setup, at_event(Event::BATCH_END, -1, [=](const State& state, Control&) {
                model->batch = state.timestamp().batch;
              }));
}

std::size_t count_in(const std::string& text, const std::string& part) {
  std::size_t count = 0;
  for (auto at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

}  // namespace

TEST_CASE_METHOD(Workspace, "ten steps saved every 4 give 4, 8 and 10, each once") {
  const std::string logged = log_of([] { fit(saving_setup("run")); });
  CHECK(names_in("run/checkpoints") ==
        Strings{"checkpoint-10", "checkpoint-4", "checkpoint-8", "latest"});
  CHECK(count_in(logged, "Saved ") == 3);
  CHECK(fs::read_symlink("run/checkpoints/latest") == "checkpoint-10");
}

TEST_CASE_METHOD(Workspace, "the last checkpoint is written once, after the last evaluation") {
  TrainerSetup setup =
      saving_setup("run", {.interval = GENERATE(as<Time>(), "4ba", "1ep"), .keep = 1});
  setup.train.max_duration = "2ep";
  CHECK(count_in(log_of([&] { fit(setup); }), "Saved run/checkpoints/checkpoint-8") == 1);
  CHECK(Trainer(saving_setup("run")).state().evaluations().at("eval").batch == 8);
}

TEST_CASE_METHOD(Workspace, "a checkpoint holds the weights of its step, though training goes on") {
  TensorMap at_four;
  fit(with(saving_setup("run"), at_event(Event::BATCH_END, 4, [&](const State& state, Control&) {
             at_four = detail::detached_copy(state.model().weights());
           })));
  CHECK(identical(read_safetensors("run/checkpoints/checkpoint-4/model.safetensors"), at_four));
}

TEST_CASE_METHOD(Workspace, "a saver follows wall time, a function or a request") {
  std::chrono::nanoseconds now{};
  const auto at_seven = [](const State& state, Event event) {
    return event == Event::BATCH_CHECKPOINT && state.timestamp().batch == 7;
  };
  TrainerSetup setup = saving_setup("run", {.interval = "1m"});
  setup.clock = [&] { return now; };
  setup.callbacks.insert(
      setup.callbacks.end(),
      {std::make_shared<CheckpointSaver>(
           CheckpointSaverOptions{.interval = at_seven, .folder = "custom"}),
       at_event(Event::BATCH_START, -1,
                [&](const State&, Control&) { now += std::chrono::seconds(11); }),
       at_event(Event::BATCH_START, 1,
                [](const State&, Control& control) { control.request_save(); })});
  fit(setup);
  CHECK(names_in("run/checkpoints") ==
        Strings{"checkpoint-10", "checkpoint-2", "checkpoint-6", "latest"});
  CHECK(names_in("run/custom") == Strings{"checkpoint-2", "checkpoint-7", "latest"});
}

TEST_CASE_METHOD(Workspace, "the newest, the milestones and the best survive, across resumes") {
  const auto setup = [] {
    return scored(saving_setup(
        "run", {.interval = "1ba", .keep = 2, .keep_every = 4, .best_metric = "score"}));
  };
  CHECK_THROWS(fit(with(setup(), crash_at(Event::BATCH_END, GENERATE(3, 7, 10)))));
  fit(setup());
  CHECK(names_in("run/checkpoints") == Strings{"best", "checkpoint-10", "checkpoint-4",
                                               "checkpoint-6", "checkpoint-8", "checkpoint-9",
                                               "latest"});
  CHECK(fs::read_symlink("run/checkpoints/best") == "checkpoint-6");
}

TEST_CASE_METHOD(Workspace,
                 "the best is saved between the saver's own intervals, in either direction") {
  const auto [mode, best] = GENERATE(table<BestMode, std::string>(
      {{BestMode::Max, "checkpoint-6"}, {BestMode::Min, "checkpoint-10"}}));
  fit(scored(saving_setup(
      "run", {.interval = "0ba", .keep = 1, .best_metric = "score", .best_mode = mode})));
  CHECK(names_in("run/checkpoints") == Strings{"best", best, "latest"});
}

TEST_CASE_METHOD(Workspace, "a best that a later one displaced still counts after a resume") {
  const auto setup = [] {
    return scored(
        with(saving_setup("run", {.interval = "5ba"}),
             std::make_shared<CheckpointSaver>(CheckpointSaverOptions{.interval = "0ba",
                                                                      .folder = "top",
                                                                      .keep = 1,
                                                                      .best_metric = "loss",
                                                                      .weights_only = true})));
  };
  CHECK_THROWS(fit(with(setup(), crash_at(Event::BATCH_END, 10))));
  REQUIRE(fs::read_symlink("run/top/best") == "checkpoint-9");
  CHECK(nlohmann::json::parse(contents_of(
            "run/checkpoints/checkpoint-5/state.json"))["components"]["checkpoint_saver-2"]
                                                       ["batch"] == 3);

  // With another length the old best is of a history that will not come about.
  TrainerSetup shorter = setup();
  shorter.train.max_duration = "7ba";
  fit(shorter);
  CHECK(fs::exists("run/top/checkpoint-9.set-aside"));
  CHECK(detail::RunFolder("run").checkpoints().back().batch == 7);
}

TEST_CASE_METHOD(Workspace,
                 "scores on other data or of another metric start afresh, and the old best stays") {
  fit(scored(saving_setup("run", {.keep = 1, .best_metric = "score"})));
  const bool other_data = GENERATE(true, false);
  TrainerSetup longer =
      scored(saving_setup("run", {.keep = 1, .best_metric = other_data ? "score" : "loss"}));
  if (other_data) longer.evaluators[0].data = std::make_shared<Points>(7);
  longer.train.max_duration = "11ba";
  fit(longer);
  CHECK(fs::read_symlink("run/checkpoints/best") != "checkpoint-6");
  CHECK(fs::exists("run/checkpoints/checkpoint-6"));
}

TEST_CASE_METHOD(Workspace, "extending a run does not shift its milestones") {
  for (const Time length : {"6ba", "17ba"}) {
    TrainerSetup setup = saving_setup("run", {.interval = "4ba", .keep = 1, .keep_every = 2});
    setup.train.max_duration = length;
    fit(setup);
  }
  CHECK(names_in("run/checkpoints") ==
        Strings{"checkpoint-16", "checkpoint-17", "checkpoint-8", "latest"});
}

TEST_CASE_METHOD(Workspace, "starting afresh sets an unfinished run's weights aside") {
  const CheckpointSaverOptions light{.interval = "8ba", .weights_only = true};
  CHECK_THROWS(fit(with(saving_setup("run", light), crash_at(Event::BATCH_END, 9))));
  fit(saving_setup("run", light));
  CHECK(fs::exists("run/checkpoints/checkpoint-8.set-aside"));
}

TEST_CASE_METHOD(Workspace, "a metric that does not exist is an error before training") {
  CHECK_THAT(input_error_of([] {
               const Trainer trainer(scored(saving_setup("run", {.best_metric = "scor"})));
             }),
             ContainsSubstring("did you mean \"score\"?"));
}

TEST_CASE_METHOD(
    Workspace,
    "a weights-only saver is never resumed from, and makes up for a save that it missed") {
  const auto setup = [] {
    return with(saving_setup("run"),
                std::make_shared<CheckpointSaver>(CheckpointSaverOptions{
                    .interval = "2ba", .folder = "light", .weights_only = true}));
  };
  CHECK_THROWS(fit(with(setup(), crash_at(Event::BATCH_END, 7))));
  CHECK(names_in("run/light/checkpoint-6") ==
        Strings{"manifest.json", "model.safetensors", "state.json"});
  fs::remove_all("run/light/checkpoint-4");
  CHECK_THAT(log_of([&] { fit(setup()); }),
             ContainsSubstring("Resuming from run/checkpoints/checkpoint-4"));
  CHECK(names_in("run/light") == Strings{"checkpoint-10", "checkpoint-2", "checkpoint-4",
                                         "checkpoint-6", "checkpoint-8", "latest"});
}

TEST_CASE_METHOD(Workspace, "a finished run that saved only weights is not trained over") {
  const auto setup = [] { return saving_setup("run", {.weights_only = true}); };
  fit(setup());
  const auto before = tree_of("run");
  CHECK_THAT(log_of([&] { fit(setup()); }), ContainsSubstring("already finished"));
  TrainerSetup longer = setup();
  longer.train.max_duration = "20ba";
  CHECK_THAT(input_error_of([&] { fit(longer); }), ContainsSubstring("cannot be extended"));
  CHECK(tree_of("run") == before);
}

TEST_CASE_METHOD(Workspace, "nothing that the run did not write is picked or deleted") {
  const auto setup = [] { return saving_setup("run", {.interval = "2ba", .keep = 1}); };
  fit(saving_setup("other", {.interval = "1ba"}));
  CHECK_THROWS(fit(with(setup(), crash_at(Event::BATCH_END, 3))));
  const fs::path folder = "run/checkpoints";
  for (const char* copy : {"checkpoint-100.backup", "checkpoint-100", "checkpoint-02"}) {
    fs::copy(folder / "checkpoint-2", folder / copy);
  }
  for (const char* name : {"checkpoint-1", "checkpoint-6", "checkpoint-9"}) {
    fs::copy(fs::path("other/checkpoints") / name, folder / name);
  }
  write(folder / "checkpoint-3", "a file");
  write(folder / "checkpoint-500/pytorch_model.bin", "another trainer's");
  write(folder / "checkpoint-2/notes.txt", "mine");

  CHECK_THAT(log_of([&] { fit(setup()); }),
             ContainsSubstring("Resuming from run/checkpoints/checkpoint-2 "));
  CHECK(names_in(folder) == Strings{"checkpoint-02", "checkpoint-1", "checkpoint-10",
                                    "checkpoint-100", "checkpoint-100.backup",
                                    "checkpoint-2.set-aside", "checkpoint-3", "checkpoint-500",
                                    "checkpoint-6.set-aside", "checkpoint-9", "latest"});
  CHECK(contents_of(folder / "checkpoint-2.set-aside/notes.txt") == "mine");
}

TEST_CASE_METHOD(Workspace,
                 "on a full disk the run fails, says so, and keeps the earlier checkpoint") {
  // The last write of the run must not fail silently either.
  const std::int64_t batch = GENERATE(8, 10);
  CHECK_THROWS(fit(with(saving_setup("run", {.interval = "4ba", .keep = 1}),
                        crash_at(Event::BATCH_END, batch - 1))));
  const Strings before = names_in("run/checkpoints");
  const auto fill_disk = at_event(Event::BATCH_END, batch, [](const State&, Control&) {
    const fs::path writing = "run/checkpoints/.writing-" + detail::RunFolder("run").id();
    fs::create_directory(writing);
    fs::create_symlink("/dev/full", writing / "optimizer.safetensors");
  });
  CHECK_THROWS_WITH(
      fit(with(saving_setup("run", {.interval = "4ba", .keep = 1}), fill_disk)),
      ContainsSubstring("the disk is full") && ContainsSubstring("earlier checkpoints are intact"));
  CHECK(names_in("run/checkpoints") == before);
  CHECK_NOTHROW(detail::verify_checkpoint("run/checkpoints/latest"));
}

}  // namespace tactus::test
