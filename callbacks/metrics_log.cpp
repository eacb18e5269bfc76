#include "tactus/callbacks/metrics_log.h"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <format>
#include <nlohmann/json.hpp>

#include "checkpoint/run_outputs.h"
#include "core/checksum.h"
#include "core/shown_figures.h"

namespace tactus {

namespace {

// Returns its path from the run folder. The hash keeps apart what shares a key and a batch.
std::string store_image(const LoggedImage& image, std::string key, const State& state) {
  constexpr std::size_t kLongestKey = 100;
  key.resize(std::min(key.size(), kLongestKey));
  std::ranges::replace_if(
      key, [](unsigned char c) { return c > 127 || std::isalnum(c) == 0; }, '_');
  std::string name = std::format("{}/{}-{}-{}.png", detail::kLoggedImagesFolder, key,
                                 state.timestamp().batch, detail::checksum_of(image.png));
  detail::create_folder(state.run_dir() / detail::kLoggedImagesFolder);
  detail::write_file_atomically(state.run_dir() / name, image.png);
  return name;
}

nlohmann::ordered_json attachment_json(const std::string& key, const Attachment& attachment,
                                       const State& state) {
  if (const auto* const image = std::get_if<LoggedImage>(&attachment)) {
    return {{"image", store_image(*image, key, state)},
            {"width", image->width},
            {"height", image->height}};
  }
  if (const auto* const histogram = std::get_if<LoggedHistogram>(&attachment)) {
    return {{"edges", histogram->edges},
            {"counts", histogram->counts},
            {"not_finite", histogram->not_finite}};
  }
  if (const auto* const table = std::get_if<LoggedTable>(&attachment)) {
    return {{"columns", table->columns}, {"rows", table->rows}};
  }
  if (const auto* const file = std::get_if<std::filesystem::path>(&attachment)) {
    return {{"file", file->string()}};
  }
  return {{"text", std::get<std::string>(attachment)}};
}

}  // namespace

// Without parsing the line, which would slow a resume after a million steps.
std::int64_t MetricsLog::batch_in(const std::string& line) const {
  constexpr std::string_view kKey = R"("batch":)";
  const std::size_t key = line.find(kKey);
  return key == std::string::npos ? -1
                                  : std::strtoll(line.c_str() + key + kKey.size(), nullptr, 10);
}

std::optional<std::string> MetricsLog::line_for(const Record& record, const State& state) {
  const Timestamp& at = record.timestamp;
  nlohmann::ordered_json line = {{"kind", "train"},   {"epoch", at.epoch},
                                 {"batch", at.batch}, {"sample", at.sample},
                                 {"token", at.token}, {"seconds", at.seconds()}};
  if (record.kind == Record::Kind::Eval) {
    line.update({{"kind", "eval"}, {"evaluator", record.source}, {"count", record.count}});
  } else if (record.kind == Record::Kind::Event) {
    line.update({{"kind", "event"}, {"event", record.source}});
  }
  for (const auto& [key, value] : record.values) line[key] = value;
  for (const auto& [key, error] : record.standard_errors) {
    line[key + detail::kStandardErrorEnding] = error;
  }
  for (const auto& [key, attachment] : record.attachments) {
    line[key] = attachment_json(key, attachment, state);
  }
  return line.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace tactus
