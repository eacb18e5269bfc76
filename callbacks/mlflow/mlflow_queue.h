#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <unordered_set>

#include "tactus/core/files.h"
#include "tactus/train/attachment.h"

namespace tactus::detail::mlflow {

inline constexpr const char* kQueueFile = "queue.jsonl";

/// Appends what a server is to get to a file, from which a Sender takes it. So training waits for
/// no network, and neither a kill nor a dead server loses anything. A line is one of:
///
///     {"batch": N, "metrics": {NAME: VALUE}, "time": MILLISECONDS}
///     {"params": {NAME: TEXT}}
///     {"status": "RUNNING", "time": MILLISECONDS}
///     {"artifact": PATH, "text" or "table" or "file" or "copy": ...}
class Queue {
 public:
  /// `batch` is where training goes on from.
  Queue(const std::filesystem::path& folder, std::int64_t batch);

  /// Leaves out the values that the run had already logged before it was resumed.
  void add_metrics(std::int64_t batch, const std::map<std::string, double>& values);
  void add_params(const std::map<std::string, std::string>& params);
  void add_status(const std::string& status);
  void add_text(const std::string& path, const std::string& text);
  void add_attachment(const std::string& name, std::int64_t batch, const Attachment& attachment);

 private:
  /// A name in the folder for what the next line refers to.
  std::string next_copy() const;
  void add_bytes(const std::string& path, std::string_view bytes);
  void add_file(const std::string& path, const std::filesystem::path& file);
  void append(const nlohmann::json& entry);

  std::filesystem::path folder_;
  File file_;
  /// Hashes of the batch, name and value of each metric that may come again.
  std::unordered_set<std::size_t> earlier_;
};

}  // namespace tactus::detail::mlflow
