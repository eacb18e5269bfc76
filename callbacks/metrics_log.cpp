#include "tactus/callbacks/metrics_log.h"

#include <cstdlib>
#include <nlohmann/json.hpp>

namespace tactus {

namespace {

nlohmann::ordered_json attachment_json(const Attachment& attachment) {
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

std::optional<std::string> MetricsLog::line_for(const Record& record, const State& /*state*/) {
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
  for (const auto& [key, attachment] : record.attachments) line[key] = attachment_json(attachment);
  return line.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace tactus
