#pragma once

#include <array>
#include <atomic>
#include <format>
#include <limits>

#include "checkpoint/run_folder.h"
#include "core/checksum.h"
#include "remote/run_fetching.h"
#include "remote/run_sender.h"
#include "storage/folder_storage.h"
#include "support/workspace.h"

// Made-up runs, and a Storage that fails.
namespace tactus::test {

/// Fails from some request on, as after a kill or in an outage.
class FailingStorage : public detail::FolderStorage {
 public:
  static constexpr int kNever = std::numeric_limits<int>::max();

  explicit FailingStorage(const fs::path& folder, int requests = kNever)
      : FolderStorage(folder), requests_left(requests) {}

  detail::Listing list(const std::string& folder) override {
    request();
    return FolderStorage::list(folder);
  }
  void get(const std::string& key, const Consumer& consume) override {
    request();
    FolderStorage::get(key, consume);
    read_keys.push_back(key);
  }
  void put(const std::string& key, const Producer& produce) override {
    request();
    if (before_put) before_put(key);
    // Without syncing, which would take most of the tests' time.
    std::string contents;
    std::array<char, 64> buffer{};
    while (const std::size_t count = produce(buffer)) contents.append(buffer.data(), count);
    test::write(address(".new.partial"), contents);
    fs::create_directories(fs::path(address(key)).parent_path());
    fs::rename(address(".new.partial"), address(key));
    written_keys.push_back(key);
  }
  void remove(const std::string& key) override {
    request();
    FolderStorage::remove(key);
  }

  std::atomic<int> requests_left;
  Strings read_keys;
  Strings written_keys;
  std::function<void(const std::string& key)> before_put;

 private:
  void request() {
    if (requests_left <= 0) throw detail::StorageError("no answer");
    --requests_left;
  }
};

/// A run in the folder "run", which is mirrored in "bucket".
struct MirroredRun : Workspace {
  MirroredRun() { begin("run"); }

  static void begin(const fs::path& dir) {
    write(dir / "metrics.jsonl", "");
    const nlohmann::json run = {
        {"id", detail::checksum_of(dir.string())}, {"origin", ""}, {"origin_batch", 0}};
    write(dir / "run.json", run.dump());
  }

  static std::string name_of(std::int64_t batch, const std::string& saver = "checkpoints") {
    return std::format("{}/checkpoint-{}", saver, batch);
  }

  /// Another `state` makes another version, with the same weights.
  static void save(detail::Manifest manifest, const std::string& state = "a",
                   const fs::path& dir = "run") {
    const fs::path folder =
        dir / name_of(manifest.batch, manifest.weights_only ? "snapshots" : "checkpoints");
    manifest.run_id = detail::RunFolder(dir).id();
    const std::map<std::string, std::string> files = {
        {"model.safetensors", std::format("weights of {}", manifest.batch)},
        {"1_Pooling/config.json", "{}"},
        {"state.json", state}};
    fs::remove_all(folder);
    for (const auto& [name, contents] : files) {
      write(folder / name, contents);
      manifest.files[name] = {std::ssize(contents), detail::checksum_of(contents)};
    }
    write(folder / "manifest.json", detail::manifest_text(manifest));
    write(dir / "metrics.jsonl", std::format("until {}", manifest.batch));
  }

  static void rotate_away(std::int64_t batch) { fs::remove_all("run" / fs::path(name_of(batch))); }
  static void set_aside(std::int64_t batch) {
    fs::rename("run/" + name_of(batch), std::format("run/{}.set-aside", name_of(batch)));
  }

  /// As a new process would. False if the requests did not suffice.
  static bool send(const fs::path& dir = "run", int requests = FailingStorage::kNever) {
    try {
      detail::RunSender(dir, std::make_shared<FailingStorage>("bucket", requests)).send();
      return true;
    } catch (const detail::StorageError&) {
      return false;
    }
  }

  static void fetch(const fs::path& dir, detail::Storage& storage) {
    if (const auto remote = detail::look_at_mirror(dir, storage)) {
      detail::fetch_run(dir, *remote, storage);
    }
  }
  static void fetch(const fs::path& dir) { fetch(dir, *detail::open_storage("bucket")); }

  /// The batch and the state that a folder resumes with, such as "8a".
  static std::string resume_point(const fs::path& dir) {
    const auto newest = detail::newest_sound(detail::RunFolder(dir).resumable_checkpoints());
    return newest ? std::to_string(newest->batch) + contents_of(newest->path / "state.json") : "";
  }

  static std::string resume_point_on_empty_disk() {
    fs::remove_all("new");
    fetch("new");
    return resume_point("new");
  }

  /// Without what is not mirrored.
  static std::map<std::string, std::string> mirrored_in(const fs::path& dir) {
    std::map<std::string, std::string> files;
    for (const auto& entry : fs::recursive_directory_iterator(dir)) {
      const std::string key = entry.path().lexically_relative(dir);
      if (key == ".writer" || key == ".fetched" || key.find(".set-aside") != std::string::npos) {
        continue;
      }
      files[key] = entry.is_directory() ? "a folder" : contents_of(entry);
    }
    return files;
  }
};

}  // namespace tactus::test
