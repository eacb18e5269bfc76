#include <thread>

#include "remote/mirror.h"
#include "support/mirrors.h"

namespace tactus::test {

using detail::Mirror;
using detail::RunSender;

TEST_CASE_METHOD(MirroredRun,
                 "a mirror gets the logs and all savers' checkpoints, manifests last") {
  save({.batch = 4});
  save({.batch = 6, .weights_only = true});
  write("run/tensorboard/events.out.tfevents.1.5.tactus", "curves");
  const auto expected = mirrored_in("run");
  for (const char* scratch :
       {"run.lock", ".secret", "key.json", "checkpoints/.writing-0/state.json", "inner/run.json",
        "checkpoints/checkpoint-2.set-aside/state.json", "checkpoints/checkpoint-2-copy/x"}) {
    write(fs::path("run") / scratch, "not for the mirror");
  }
  fs::create_directory_symlink("checkpoint-4", "run/checkpoints/latest");

  const auto bucket = std::make_shared<FailingStorage>("bucket");
  RunSender sender("run", bucket);
  sender.send();
  CHECK(mirrored_in("bucket") == expected);
  CHECK(bucket->written_keys.front() == "run.json");
  CHECK(bucket->written_keys.back() == "snapshots/checkpoint-6/manifest.json");

  bucket->written_keys.clear();
  write("run/metrics.jsonl", "some more lines");
  sender.send();
  CHECK(bucket->written_keys == Strings{"metrics.jsonl"});
}

TEST_CASE_METHOD(MirroredRun, "wherever sending is cut short, the old or the new state resumes") {
  struct Change {
    const char* name;
    std::function<void()> make;
    std::string result;
  };
  const Change change = GENERATE(
      Change{"rotation", [] { save({.batch = 12}), rotate_away(8); }, "12a"},
      Change{"saved again", [] { save({.batch = 8}, "b"); }, "8b"},
      Change{"back to one not sent", [] { save({.batch = 4}), set_aside(8); }, "4a"},
      Change{"rolled back and redone", [] { set_aside(8), save({.batch = 8}, "b"); }, "8b"});
  // What the next process finds may be newer still.
  const std::string later = GENERATE("nothing", "saved again", "rotation");
  int requests = 0;
  for (bool is_done = false; !is_done; ++requests) {
    CAPTURE(change.name, later, requests);
    for (const char* folder : {"run", "bucket"}) fs::remove_all(folder);
    begin("run");
    save({.batch = 8});
    REQUIRE(send());
    change.make();

    is_done = send("run", requests);
    if (later == "nothing") {
      const std::string point = resume_point_on_empty_disk();
      REQUIRE((point == change.result || (!is_done && point == "8a")));
    }

    const std::int64_t batch = std::stoi(change.result);
    if (later == "saved again") save({.batch = batch}, "c");
    if (later == "rotation") save({.batch = 16}), rotate_away(batch);
    send("run", requests);
    const detail::RemoteRun remote(*detail::open_storage("bucket"));
    REQUIRE(remote.reach_beside(detail::LocalRun("nowhere")).resumable > 0);
    REQUIRE(send());
    auto files = mirrored_in("bucket");
    // A kill can leave an empty folder.
    std::erase_if(files, [](const auto& file) {
      return file.second == "a folder" && !fs::exists("run/" + file.first);
    });
    REQUIRE(files == mirrored_in("run"));
  }
  CHECK(requests > 10);
}

TEST_CASE_METHOD(MirroredRun, "only the files that differ are sent for a checkpoint saved again") {
  save({.batch = 8});
  send();
  save({.batch = 8}, "b");
  const auto bucket = std::make_shared<FailingStorage>("bucket");
  RunSender("run", bucket).send();
  CHECK(std::ranges::none_of(bucket->written_keys,
                             [](const std::string& key) { return key.ends_with("safetensors"); }));
  CHECK(mirrored_in("bucket") == mirrored_in("run"));
}

TEST_CASE_METHOD(MirroredRun, "a checkpoint that is rotated away on its way still arrives") {
  save({.batch = 4});
  const auto bucket = std::make_shared<FailingStorage>("bucket");
  bucket->before_put = [](const std::string& key) {
    if (key.ends_with("config.json")) save({.batch = 8}), rotate_away(4);
  };
  RunSender("run", bucket).send();
  CHECK(resume_point_on_empty_disk() == "4a");
  CHECK(names_in("run/checkpoints") == Strings{"checkpoint-8"});
}

TEST_CASE_METHOD(MirroredRun, "a mirror keeps what nothing has replaced") {
  save({.batch = 2, .milestone = true});
  save({.batch = 4, .best = detail::Score{"eval/loss", "min", 2}});
  RunSender sender("run", detail::open_storage("bucket"));
  sender.send();
  rotate_away(2);
  rotate_away(4);

  SECTION("weights alone do not replace a whole checkpoint") {
    save({.batch = 8, .weights_only = true});
  }
  SECTION("the best waits for a better one") {
    save({.batch = 6, .best = detail::Score{"eval/loss", "min", 1}});
    flip_bit("run/checkpoints/checkpoint-6/model.safetensors", 0);
    save({.batch = 8});
  }
  sender.send();
  CHECK(fs::exists("bucket/checkpoints/checkpoint-4/manifest.json"));

  rotate_away(6);
  save({.batch = 12});
  sender.send();
  CHECK(!fs::exists("bucket/checkpoints/checkpoint-4"));
  CHECK(!fs::exists("bucket/checkpoints/checkpoint-6"));
  CHECK(fs::exists("bucket/checkpoints/checkpoint-2/manifest.json"));
}

TEST_CASE_METHOD(MirroredRun, "a checkpoint that is damaged on the disk replaces nothing") {
  save({.batch = 4});
  send();
  save({.batch = 8});
  rotate_away(4);
  flip_bit("run/checkpoints/checkpoint-8/model.safetensors", 3);
  CHECK_THROWS_WITH(send(), ContainsSubstring("checkpoint-8/model.safetensors: its contents"));
  CHECK(resume_point_on_empty_disk() == "4a");
}

TEST_CASE_METHOD(MirroredRun, "files that the run did not write are never deleted or replaced") {
  save({.batch = 4});
  send();
  begin("other");
  save({.batch = 8}, "other", "other");
  fs::copy("other/checkpoints", "bucket/checkpoints", fs::copy_options::recursive);
  fs::copy("other", "bucket/inner", fs::copy_options::recursive);
  write("bucket/checkpoints/checkpoint-4/notes.txt", "mine");
  write("bucket/checkpoints/checkpoint-12/state.json", "mine");
  const auto theirs = tree_of("bucket/checkpoints/checkpoint-8");

  for (const std::int64_t batch : {8, 12, 16}) {
    save({.batch = batch});
    rotate_away(batch - 4);
    send();
    CHECK(resume_point_on_empty_disk() == std::format("{}a", batch));
  }
  CHECK(tree_of("bucket/checkpoints/checkpoint-8") == theirs);
  CHECK(mirrored_in("bucket/inner") == mirrored_in("other"));
  CHECK(contents_of("bucket/checkpoints/checkpoint-4/notes.txt") == "mine");
  CHECK(!fs::exists("bucket/checkpoints/checkpoint-4/model.safetensors"));
  CHECK(contents_of("bucket/checkpoints/checkpoint-12/state.json") == "mine");
  CHECK(names_in("bucket/checkpoints").size() == 4);
  CHECK(!fs::exists("new/inner"));
}

TEST_CASE_METHOD(MirroredRun, "nothing is sent to a place that holds something else") {
  save({.batch = 4});
  std::string expected = "holds another run";
  SECTION("a run") { begin("bucket"); }
  SECTION("files") {
    write("bucket/metrics.jsonl", "mine");
    expected = "bucket holds metrics.jsonl but no run.json";
  }
  const auto before = tree_of("bucket");
  CHECK_THAT(input_error_of([] { send(); }), ContainsSubstring(expected));
  CHECK_THAT(input_error_of([] { fetch("run"); }), ContainsSubstring(expected));
  CHECK(tree_of("bucket") == before);
}

TEST_CASE_METHOD(MirroredRun, "a process gives way to the one that has continued its run") {
  save({.batch = 4});
  RunSender first("run", detail::open_storage("bucket"));
  first.send();
  fetch("second");
  save({.batch = 8}, "b", "second");
  send("second");

  const auto before = tree_of("bucket");
  write("run/metrics.jsonl", "behind");
  CHECK_THROWS_WITH(first.send(), ContainsSubstring("another process has taken over"));
  CHECK_THROWS_WITH(send(), ContainsSubstring("bucket is further on than run, at batch 8"));
  CHECK(tree_of("bucket") == before);
}

TEST_CASE_METHOD(MirroredRun, "a process that is replaced in mid-upload commits nothing") {
  save({.batch = 4});
  send();
  fetch("second");
  save({.batch = 8});
  rotate_away(4);
  const auto bucket = std::make_shared<FailingStorage>("bucket");
  bucket->before_put = [](const std::string& key) {
    if (key.ends_with("state.json")) send("second");
  };
  CHECK_THROWS(RunSender("run", bucket).send());
  CHECK(resume_point_on_empty_disk() == "4a");
}

TEST_CASE_METHOD(MirroredRun, "a mirror that has been emptied is filled again") {
  save({.batch = 4});
  RunSender sender("run", detail::open_storage("bucket"));
  sender.send();
  fs::remove_all("bucket");
  sender.send();
  CHECK(mirrored_in("bucket") == mirrored_in("run"));
}

TEST_CASE_METHOD(MirroredRun, "the background catches up after an outage, and the end insists") {
  using namespace std::chrono_literals;
  const auto bucket = std::make_shared<FailingStorage>("bucket", 0);
  Mirror mirror("run", bucket);
  save({.batch = 4});
  mirror.start();
  std::this_thread::sleep_for(100ms);
  CHECK(!fs::exists("bucket"));
  bucket->requests_left = FailingStorage::kNever;
  const fs::path manifest = "bucket/checkpoints/checkpoint-4/manifest.json";
  for (int i = 0; i < 3000 && !fs::exists(manifest); ++i) std::this_thread::sleep_for(10ms);
  REQUIRE(fs::exists(manifest));

  bucket->requests_left = 0;
  save({.batch = 8});
  CHECK_THROWS_AS(mirror.finish(50ms), detail::StorageError);
  const std::jthread repair([&] {
    std::this_thread::sleep_for(100ms);
    bucket->requests_left = FailingStorage::kNever;
  });
  mirror.finish(1min);
  CHECK(mirrored_in("bucket") == mirrored_in("run"));
}

}  // namespace tactus::test
