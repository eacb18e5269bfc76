#include "mlflow_queue.h"

#include <chrono>
#include <cmath>
#include <format>
#include <fstream>

#include "core/json.h"
#include "core/privacy.h"
#include "mlflow_limits.h"

namespace tactus::detail::mlflow {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

std::int64_t unix_milliseconds() {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::milliseconds>(now).count();
}

// As protobuf's JSON spells it.
json metric_value(double value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "Infinity" : "-Infinity";
  return value;
}

std::size_t hash_of(std::int64_t batch, const std::string& name, const json& value) {
  return std::hash<std::string>()(std::format("{} {} {}", batch, name, json_line(value)));
}

json table_of(const LoggedHistogram& histogram) {
  json rows = json::array();
  for (std::size_t i = 0; i < histogram.counts.size(); ++i) {
    rows.push_back({histogram.edges[i], histogram.edges[i + 1], histogram.counts[i]});
  }
  if (histogram.not_finite > 0) rows.push_back({nullptr, nullptr, histogram.not_finite});
  return {{"columns", {"from", "to", "count"}}, {"data", std::move(rows)}};
}

fs::path queue_in(const fs::path& folder) {
  create_folder(folder);
  return folder / kQueueFile;
}

}  // namespace

Queue::Queue(const fs::path& folder, std::int64_t batch)
    : folder_(folder), file_(queue_in(folder), File::Mode::Append) {
  constexpr std::string_view kStart = R"({"batch":)";
  std::ifstream existing(file_.path());
  std::int64_t bytes = 0;
  // A line that a kill cut short has no newline. Most lines need no parsing.
  for (std::string line; std::getline(existing, line) && !existing.eof();) {
    bytes += std::ssize(line) + 1;
    if (!line.starts_with(kStart)) continue;
    const std::int64_t logged_at = std::strtoll(line.c_str() + kStart.size(), nullptr, 10);
    if (logged_at < batch) continue;
    const json entry = json::parse(line, nullptr, false);
    if (!entry.contains("metrics")) continue;
    for (const auto& [name, value] : entry["metrics"].items()) {
      earlier_.insert(hash_of(logged_at, name, value));
    }
  }
  file_.truncate(bytes);
}

void Queue::append(const json& entry) { file_.write(json_line(entry) + '\n'); }

void Queue::add_metrics(std::int64_t batch, const std::map<std::string, double>& values) {
  json metrics = json::object();
  for (const auto& [key, value] : values) {
    const std::string name = valid_name(key);
    const json number = metric_value(value);
    const bool is_repeat = !earlier_.empty() && earlier_.erase(hash_of(batch, name, number)) > 0;
    if (!is_repeat) metrics[name] = number;
  }
  if (metrics.empty()) return;
  append({{"batch", batch}, {"metrics", std::move(metrics)}, {"time", unix_milliseconds()}});
}

void Queue::add_params(const std::map<std::string, std::string>& params) {
  json valid = json::object();
  for (const auto& [key, value] : params) valid[valid_name(key)] = valid_value(value);
  append({{"params", std::move(valid)}});
}

void Queue::add_status(const std::string& status) {
  append({{"status", status}, {"time", unix_milliseconds()}});
}

void Queue::add_text(const std::string& path, const std::string& text) {
  append({{"artifact", path}, {"text", text}});
}

void Queue::add_attachment(const std::string& name, std::int64_t batch,
                           const Attachment& attachment) {
  const std::string stem = std::format("{}/batch-{}", valid_name(name), batch);
  if (const auto* const table = std::get_if<LoggedTable>(&attachment)) {
    append({{"artifact", stem + ".json"},
            {"table", {{"columns", table->columns}, {"data", table->rows}}}});
  } else if (const auto* const file = std::get_if<fs::path>(&attachment)) {
    add_file(stem + "/" + valid_name(file->stem().string()) +
                 (file->has_extension() ? valid_name(file->extension().string()) : ""),
             *file);
  } else if (const auto* const image = std::get_if<LoggedImage>(&attachment)) {
    add_bytes(stem + ".png", image->png);
  } else if (const auto* const histogram = std::get_if<LoggedHistogram>(&attachment)) {
    append({{"artifact", stem + ".json"}, {"table", table_of(*histogram)}});
  } else {
    add_text(stem + ".txt", std::get<std::string>(attachment));
  }
}

std::string Queue::next_copy() const { return std::format("file-{}", file_.size()); }

void Queue::add_bytes(const std::string& path, std::string_view bytes) {
  const std::string copy = next_copy();
  File(folder_ / copy, File::Mode::Overwrite).write(bytes);
  append({{"artifact", path}, {"copy", copy}});
}

// A callback may write over its file before it is sent. Copying a large one would hold training up.
void Queue::add_file(const std::string& path, const fs::path& file) {
  constexpr std::uintmax_t kLargestCopy = 16 << 20;
  const std::string copy = next_copy();
  std::error_code error;
  if (fs::file_size(file, error) <= kLargestCopy &&
      fs::copy_file(file, folder_ / copy, fs::copy_options::overwrite_existing, error)) {
    restrict_permissions(folder_ / copy);
    append({{"artifact", path}, {"copy", copy}});
  } else {
    append({{"artifact", path}, {"file", file.string()}});
  }
}

}  // namespace tactus::detail::mlflow
