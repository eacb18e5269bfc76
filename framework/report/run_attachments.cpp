#include "report/run_attachments.h"

#include <format>

#include "core/strings.h"

namespace tactus::detail {
namespace {

constexpr std::size_t kMostEntries = 20;
constexpr std::size_t kMostEntryBytes = 50'000;

nlohmann::json shortened_text(std::string text) {
  const bool is_cut = text.size() > kMostEntryBytes;
  if (is_cut) text.resize(cut_point(text, kMostEntryBytes));
  return {{"text", std::move(text)}, {"is_cut", is_cut}};
}

nlohmann::json shortened_table(const nlohmann::json& table) {
  using Cells = std::vector<std::string>;
  nlohmann::json rows = nlohmann::json::array();
  std::size_t bytes = 0;
  for (const nlohmann::json& row : table.at("rows")) {
    const auto cells = row.get<Cells>();
    // With its quotes and its comma.
    for (const std::string& cell : cells) bytes += cell.size() + 3;
    if (bytes > kMostEntryBytes) break;
    rows.push_back(cells);
  }
  const bool is_cut = rows.size() < table.at("rows").size();
  return {
      {"columns", table.at("columns").get<Cells>()}, {"rows", std::move(rows)}, {"is_cut", is_cut}};
}

}  // namespace

void RunAttachments::History::add(nlohmann::json entry) {
  if (count % stride == 0 && kept.size() == kMostEntries) {
    for (std::size_t i = 1; i < kMostEntries / 2; ++i) kept[i] = std::move(kept[2 * i]);
    kept.resize(kMostEntries / 2);
    stride *= 2;
  }
  if (count++ % stride == 0) kept.push_back(entry);
  last = std::move(entry);
}

void RunAttachments::add(const nlohmann::json& line) {
  for (const auto& [key, value] : line.get_ref<const nlohmann::json::object_t&>()) {
    if (!value.is_object()) continue;
    nlohmann::json entry;
    if (value.contains("rows")) {
      entry = shortened_table(value);
    } else if (value.contains("text") || value.contains("file")) {
      entry = shortened_text(value.at(value.contains("text") ? "text" : "file"));
    } else {
      continue;
    }
    entry["batch"] = line.at("batch");
    const std::string evaluator = line.value("evaluator", "");
    histories_[evaluator.empty() ? key : std::format("{}: {}", evaluator, key)].add(
        std::move(entry));
  }
}

nlohmann::json RunAttachments::to_json() const {
  nlohmann::json all = nlohmann::json::object();
  for (const auto& [title, history] : histories_) {
    nlohmann::json& entries = all[title] = history.kept;
    if (entries.back() != history.last) entries.push_back(history.last);
  }
  return all;
}

}  // namespace tactus::detail
