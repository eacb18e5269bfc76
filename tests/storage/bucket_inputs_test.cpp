#include <thread>

#include "core/bucket_address.h"
#include "core/glob.h"
#include "interop/hub/bucket_model.h"
#include "storage/bucket_files.h"
#include "support/mirrors.h"

namespace tactus::test {
namespace {

using detail::BucketAddress;
using detail::BucketCache;

Strings keys_in(const detail::Listing& files) {
  Strings keys;
  for (const auto& [key, stamp] : files) keys.push_back(key);
  return keys;
}

void fill_bucket(const Strings& keys) {
  for (const std::string& key : keys) write("bucket/" + key, key);
}

// A process asks once, so each fetch has another name for the folder "cache".
BucketCache::Choice fetch_anew(const std::shared_ptr<detail::Storage>& bucket,
                               const std::string& folder, std::chrono::milliseconds patience = {}) {
  static int fetches = 0;
  const fs::path alias = fs::absolute(std::format("cache-{}", ++fetches));
  fs::create_directory("cache");
  fs::create_directory_symlink("cache", alias);
  return BucketCache(bucket, alias, patience).fetch(folder, [&](detail::Storage& storage) {
    return BucketCache::Choice{storage.list(folder), folder};
  });
}

Strings model_files(const std::string& key) {
  return keys_in(detail::choose_model_files(*detail::open_storage("bucket"), key).files);
}

}  // namespace

TEST_CASE("a bucket's address is taken apart, and one with credentials is not repeated") {
  CHECK(BucketAddress::parse("s3://b/x/y/").key == "x/y");
  CHECK(BucketAddress::parse("s3://b/").to_string() == "s3://b");
  CHECK(BucketAddress::parse("s3://b/me@home/day=1/part-?.txt").key == "me@home/day=1/part-?.txt");
  for (const char* wrong : {"s3://", "s3:///x", "s3://host:9000/b", "s3://b/../x", "s3://b//x"}) {
    CHECK_THROWS_AS(BucketAddress::parse(wrong), InputError);
  }
  for (const std::string secret : {"s3://key:hush@b/x", "s3://key:a/hush@b", "s3://hush@b",
                                   "s3://key:/hush@b", "s3://b/x?secret_key=hush"}) {
    CHECK_THAT(input_error_of([&] { BucketAddress::parse(secret); }),
               ContainsSubstring("no credentials") && !ContainsSubstring("hush"));
    CHECK(detail::without_credentials("--set a=" + secret + ": s3://b: no") ==
          "--set a=s3://...: s3://b: no");
  }
}

TEST_CASE_METHOD(Workspace, "a pattern names the same files in a bucket as on a disk") {
  fill_bucket({"c/a.txt", "c/b.csv", "c/.hidden.txt", "c/deep/er/d.txt", "c/.git/e.txt",
               "c/old [1]/f.txt", "c/run/run.json", "c/run/run.lock", "c/run/g.txt", "c2/h.txt"});
  const auto bucket = detail::open_storage("bucket");
  for (const std::string pattern : {"c", "c/a.txt", "c/*.txt", "c/**/*.txt", "c*/?.txt", "c/[ab].*",
                                    "c/old [1]", "c/d*", "**/d.txt", "c/.hidden.txt", "c/**"}) {
    CAPTURE(pattern);
    Strings expected;
    for (const fs::path& file : detail::find_files({"bucket/" + pattern})) {
      expected.push_back(file.lexically_relative("bucket"));
    }
    std::ranges::sort(expected);
    CHECK(keys_in(detail::keys_matching(*bucket, pattern)) == expected);
  }
  CHECK(input_error_of([&] { detail::keys_matching(*bucket, "c/*.json"); }) ==
        "bucket/c/*.json: no file matches this pattern");
  CHECK(input_error_of([&] { detail::keys_matching(*bucket, "c/a"); }) ==
        "bucket/c/a: no such file");
}

TEST_CASE_METHOD(Workspace, "the cache downloads what has changed, and serves in an outage") {
  fill_bucket({"m/same", "m/changed", "m/gone"});
  const auto bucket = std::make_shared<FailingStorage>("bucket");
  const auto fetch = [&](const std::string& folder) {
    bucket->read_keys.clear();
    return fetch_anew(bucket, folder);
  };
  fetch("m");
  write("bucket/m/changed", "something else");
  fs::remove("bucket/m/gone");
  fetch("m");
  CHECK(bucket->read_keys == Strings{"m/changed"});
  CHECK(MirroredRun::mirrored_in("cache/m") == MirroredRun::mirrored_in("bucket/m"));

  bucket->requests_left = 0;
  CHECK(keys_in(fetch("m").files) == Strings{"m/changed", "m/same"});
  CHECK(input_error_of([&] { fetch("other"); }) == "no answer");
  fs::remove("cache/m/same");
  CHECK(input_error_of([&] { fetch("m"); }) == "no answer");
}

TEST_CASE_METHOD(Workspace, "a copy that is known to be out of date never serves again") {
  fill_bucket({"m/old", "m/other"});
  const auto bucket = std::make_shared<FailingStorage>("bucket");
  fetch_anew(bucket, "m");
  CHECK(fs::status("cache").permissions() == fs::perms::owner_all);
  SECTION("a file has changed") { write("bucket/m/old", "something else"); }
  SECTION("one has been added") { write("bucket/m/new", "more"); }
  fs::remove("bucket/m/other");
  // It lists, and then fails.
  for (const int requests : {1, 0}) {
    bucket->requests_left = requests;
    CHECK(input_error_of([&] { fetch_anew(bucket, "m"); }) == "no answer");
  }

  const std::jthread repair([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    bucket->requests_left = FailingStorage::kNever;
  });
  fetch_anew(bucket, "m", std::chrono::minutes(1));
  CHECK(MirroredRun::mirrored_in("cache/m") == MirroredRun::mirrored_in("bucket/m"));
}

TEST_CASE_METHOD(MirroredRun, "of a model in a bucket, only the files that are read are chosen") {
  fill_bucket({"hf/config.json", "hf/vocab.txt", "hf/model.safetensors", "hf/pytorch_model.bin",
               "hf/1_Pooling/config.json", "hf/checkpoint-5/model.safetensors",
               "shards/model.safetensors.index.json", "shards/model-1-of-2.safetensors",
               "shards/model-1-of-2.bin", "tf/m.ckpt.index", "tf/m.ckpt.data-0-of-1",
               "tf/other.ckpt.index", "tf/bert_config.json", "ds/step1/a.pt", "ds/step2/a.pt"});
  write("bucket/ds/latest", "step2\n");
  CHECK(model_files("hf") == Strings{"hf/1_Pooling/config.json", "hf/config.json",
                                     "hf/model.safetensors", "hf/vocab.txt"});
  CHECK(model_files("hf/pytorch_model.bin") ==
        Strings{"hf/config.json", "hf/pytorch_model.bin", "hf/vocab.txt"});
  CHECK(model_files("shards") ==
        Strings{"shards/model-1-of-2.safetensors", "shards/model.safetensors.index.json"});
  CHECK(model_files("tf/m.ckpt") ==
        Strings{"tf/bert_config.json", "tf/m.ckpt.data-0-of-1", "tf/m.ckpt.index"});
  CHECK(model_files("ds") == Strings{"ds/latest", "ds/step2/a.pt"});
  CHECK(input_error_of([] { model_files("h"); }) == "bucket/h: no such file or folder");

  for (const std::int64_t batch : {8, 12, 16}) save({.batch = batch});
  detail::RunSender("run", detail::open_storage("bucket/r")).send();
  fs::remove("bucket/r/checkpoints/checkpoint-16/state.json");
  CHECK(detail::choose_model_files(*detail::open_storage("bucket"), "r").main ==
        "r/checkpoints/checkpoint-12");
  FailingStorage failing("bucket", 1);
  CHECK_THROWS_AS(detail::choose_model_files(failing, "ds"), detail::UnfinishedChoice);

  save({.batch = 20, .best = detail::Score{"eval/loss", "min", 1}, .best_by = "eval/loss"});
  save({.batch = 24, .best_by = "eval/loss"});
  detail::RunSender("run", detail::open_storage("bucket/r")).send();
  CHECK(detail::choose_model_files(*detail::open_storage("bucket"), "r").main ==
        "r/checkpoints/checkpoint-20");
}

}  // namespace tactus::test
