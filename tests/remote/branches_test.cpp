// Two folders that have one run's id, and one mirror.
#include "checkpoint/run_folder.h"
#include "support/devices.h"
#include "support/jobs.h"
#include "support/toys.h"
#include "tactus/callbacks/csv_logger.h"

namespace tactus::test {
namespace {

// It saves every 2 batches, and keeps the last.
TrainerSetup branch_in(const fs::path& dir, Time length, const fs::path& remote = "bucket") {
  TrainerSetup setup = saving_setup(dir, {.interval = "2ba", .keep = 1});
  setup.train.max_duration = length;
  setup.run.remote = remote;
  setup.run.remote_timeout = "0s";
  return setup;
}

void train_until_crash(TrainerSetup setup, std::int64_t batch) {
  CHECK_THROWS_WITH(fit(with(std::move(setup), crash_at(Event::BATCH_START, batch))),
                    !ContainsSubstring("mirror"));
}

void copy_run(const fs::path& from, const fs::path& to) {
  fs::copy(from, to, fs::copy_options::recursive | fs::copy_options::copy_symlinks);
}

std::vector<std::int64_t> batches_saved_in(const fs::path& run) {
  std::vector<std::int64_t> batches;
  for (const auto& each : detail::RunFolder(run).checkpoints()) batches.push_back(each.batch);
  return batches;
}

bool has_file_like(const fs::path& folder, const std::string& contents) {
  return std::ranges::any_of(fs::recursive_directory_iterator(folder), [&](const auto& entry) {
    return entry.is_regular_file() && contents_of(entry) == contents;
  });
}

// As the first releases saved them.
void remove_ancestry(const fs::path& run) {
  for (const auto& each : detail::RunFolder(run).checkpoints()) {
    detail::Manifest manifest = detail::read_manifest(each.path);
    manifest.ancestry = {};
    write(each.path / "manifest.json", detail::manifest_text(manifest));
  }
}

using BranchBatches = std::vector<std::int64_t>;

}  // namespace

TEST_CASE_METHOD(Workspace, "a copy that has trained apart is refused, whichever is ahead") {
  const Time length = GENERATE(as<Time>(), "6ba", "8ba", "12ba");
  const bool has_ancestry = GENERATE(true, false);
  train_until_crash(branch_in("first", "8ba"), 3);
  copy_run("first", "copy");
  // By the end, the checkpoint that they had in common is gone from all three.
  fit(branch_in("first", "8ba"));
  fit(branch_in("copy", length, ""));
  for (const char* const run : {"first", "copy", "bucket"}) {
    if (!has_ancestry) remove_ancestry(run);
  }

  const auto mirrored = tree_of("bucket");
  const auto own = tree_of("copy");
  CHECK_THAT(input_error_of([] { fit(branch_in("copy", "14ba")); }),
             ContainsSubstring("copy and its mirror have trained apart"));
  CHECK(tree_of("bucket") == mirrored);
  CHECK(tree_of("copy") == own);
  fit(branch_in("first", "10ba"));
  CHECK(batches_saved_in("bucket").back() == 10);
}

TEST_CASE_METHOD(Workspace, "a run moves between two folders, though rotation leaves no overlap") {
  const bool has_ancestry = GENERATE(true, false);
  train_until_crash(branch_in("first", "20ba"), 3);
  train_until_crash(branch_in("second", "20ba"), 9);
  for (const char* const run : {"first", "second", "bucket"}) {
    if (!has_ancestry) remove_ancestry(run);
  }
  train_until_crash(branch_in("first", "20ba"), 15);
  CHECK(identical(fit(branch_in("second", "20ba")), fit(branch_in("unbroken", "20ba", ""))));
  CHECK(names_in("bucket/checkpoints") == Strings{"checkpoint-20"});
  CHECK(batches_saved_in("second") == BranchBatches{20});
}

TEST_CASE_METHOD(Workspace, "only its own folder rotates a finished run's model away") {
  fit(branch_in("first", "2ba"));
  fs::rename("first", "renamed");
  fit(branch_in("renamed", "4ba"));
  CHECK(batches_saved_in("renamed") == BranchBatches{4});

  if (GENERATE(true, false)) copy_run("renamed", "second");
  fit(branch_in("second", "8ba"));
  // Its own command does not make the folder stand for the other's model.
  CHECK_THAT(input_error_of([] { fit(branch_in("renamed", "4ba")); }),
             ContainsSubstring("has been extended elsewhere"));
  CHECK(batches_saved_in("renamed") == BranchBatches{4});
  fit(branch_in("renamed", "10ba"));
  CHECK(batches_saved_in("renamed") == BranchBatches{4, 8, 10});
  CHECK(batches_saved_in("bucket") == BranchBatches{4, 8, 10});
}

TEST_CASE_METHOD(Workspace, "what a run goes back on is set aside in its mirror, and not deleted") {
  TrainerSetup first = saving_setup("first");
  first.run.remote = "bucket";
  first.train.max_duration = "8ba";
  fit(first);
  const std::string model = contents_of("first/checkpoints/checkpoint-8/model.safetensors");

  TrainerSetup second = branch_in("second", GENERATE(as<Time>(), "6ba", "8ba", "12ba"));
  second.run.resume = "checkpoint-4";
  second.train.batch_size = 2;
  fit(second);
  CHECK(batches_saved_in("bucket") == batches_saved_in("second"));
  CHECK(has_file_like("bucket", model));
  CHECK_THAT(input_error_of([] { fit(branch_in("first", "8ba")); }),
             ContainsSubstring("trained apart"));
}

TEST_CASE_METHOD(Workspace, "a copy's checkpoint rotates none of the folder's own away") {
  train_until_crash(branch_in("first", "6ba", ""), 3);
  copy_run("first", "copy");
  fit(branch_in("first", "6ba", ""));
  fit(branch_in("copy", "8ba", ""));
  TrainerSetup setup = branch_in("first", "12ba", "");
  setup.run.resume = "copy/checkpoints/checkpoint-8";
  fit(setup);
  CHECK(batches_saved_in("first") == BranchBatches{8, 12});
  CHECK(fs::exists("first/checkpoints/checkpoint-6.set-aside/model.safetensors"));
}

TEST_CASE_METHOD(Workspace, "weights that were saved ahead of a resume stay in the history") {
  const auto setup = [] {
    return with(branch_in("run", "12ba"),
                std::make_shared<CheckpointSaver>(CheckpointSaverOptions{
                    .interval = "3ba", .folder = "weights", .keep = 1, .weights_only = true}));
  };
  for (const std::int64_t batch : {3, 3, 9}) train_until_crash(setup(), batch);
  fit(setup());
  CHECK(names_in("bucket/weights") == Strings{"checkpoint-12"});
  CHECK(names_in("run/weights") == Strings{"checkpoint-12", "latest"});
}

TEST_CASE_METHOD(Project, "a second recipe does not pass for the run that is in its mirror") {
  train({"run.remote=bucket", "train.max_duration=4ba"});
  const auto mirrored = tree_of("bucket");
  const Strings second = {"run.dir=second", "optimizer.lr=0.1"};
  for (const std::string remote : {"bucket", "elsewhere"}) {
    const Outcome outcome = run_tactus(train_arguments(second + Strings{"run.remote=" + remote}));
    CHECK(outcome.status == 2);
    CHECK_THAT(outcome.err, ContainsSubstring("fetched from its mirror bucket") &&
                                ContainsSubstring("differs in optimizer.lr"));
  }
  CHECK(tree_of("bucket") == mirrored);
  train(second + Strings{"run.remote=bucket", "run.allow_changes=true"});
}

TEST_CASE_METHOD(Workspace, "a mirror gets what the run wrote, and none of the user's files") {
  write("run/key.json", "mine");
  write("run/data/notes.txt", "mine");
  const auto plot = [](const State& state, Control& control) {
    write(state.run_dir() / "plots/loss.svg", "a plot");
    control.log_file("plot", state.run_dir() / "plots/loss.svg");
    write(state.run_dir() / "plots/dropped-in.txt", "mine");
  };
  const TrainerSetup setup =
      with(branch_in("run", "2ba", ""), at_event(Event::BATCH_START, 1, plot));
  fit(with(setup, std::make_shared<CsvLogger>(CsvLoggerOptions{.file = "curve.csv"})));
  // Other processes send them, and the last has them only from a mirror.
  fit(branch_in("run", "2ba"));
  fit(branch_in("second", "2ba"));
  fit(branch_in("second", "2ba", "other"));
  for (const fs::path mirror : {"bucket", "other"}) {
    CHECK(contents_of(mirror / "plots/loss.svg") == "a plot");
    CHECK(contents_of(mirror / "curve.csv") == contents_of("run/curve.csv"));
    CHECK_FALSE(has_file_like(mirror, "mine"));
  }
}

}  // namespace tactus::test
