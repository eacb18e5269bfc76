#include "report/run_attachments.h"

#include <simdutf.h>

#include <format>
#include <ranges>

#include "checkpoint/run_outputs.h"
#include "core/strings.h"
#include "tactus/core/files.h"

namespace tactus::detail {
namespace {

constexpr std::size_t kMostEntries = 20;
constexpr std::size_t kMostEntryBytes = 50'000;
// For all the images of one key.
constexpr std::uintmax_t kMostImageBytes = 8 << 20;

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

nlohmann::json checked_histogram(const nlohmann::json& histogram) {
  return {{"edges", histogram.at("edges").get<std::vector<double>>()},
          {"counts", histogram.at("counts").get<std::vector<std::int64_t>>()},
          {"not_finite", histogram.at("not_finite").get<std::int64_t>()}};
}

// The newest come first. Whatever a line names, only the run's own images get into the page.
void embed_images(nlohmann::json::array_t& entries, const std::filesystem::path& run) {
  std::uintmax_t room = kMostImageBytes;
  for (nlohmann::json& entry : entries | std::views::reverse) {
    if (!entry.contains("image")) continue;
    const std::filesystem::path name = entry["image"].get<std::string>();
    const std::filesystem::path file = run / kLoggedImagesFolder / name.filename();
    std::error_code absent;
    if (!is_regular_file(symlink_status(file, absent)) || file_size(file) > room) continue;
    const std::string bytes = read_file(file);
    room -= std::min<std::uintmax_t>(bytes.size(), room);
    std::string digits(simdutf::base64_length_from_binary(bytes.size()), '\0');
    simdutf::binary_to_base64(bytes.data(), bytes.size(), digits.data());
    entry["png"] = std::move(digits);
  }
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
    } else if (value.contains("image")) {
      entry = {{"image", value.at("image").get<std::string>()},
               {"width", value.at("width").get<std::int64_t>()}};
    } else if (value.contains("counts")) {
      entry = checked_histogram(value);
    } else {
      continue;
    }
    entry["batch"] = line.at("batch");
    const std::string evaluator = line.value("evaluator", "");
    histories_[evaluator.empty() ? key : std::format("{}: {}", evaluator, key)].add(
        std::move(entry));
  }
}

nlohmann::json RunAttachments::to_json(const std::filesystem::path& run) const {
  nlohmann::json all = nlohmann::json::object();
  for (const auto& [title, history] : histories_) {
    nlohmann::json& entries = all[title] = history.kept;
    if (entries.back() != history.last) entries.push_back(history.last);
    embed_images(entries.get_ref<nlohmann::json::array_t&>(), run);
  }
  return all;
}

}  // namespace tactus::detail
