#include "checkpoint/history.h"

#include <fstream>
#include <nlohmann/json.hpp>

#include "tactus/core/errors.h"
#include "tactus/core/files.h"
#include "tactus/core/log.h"

namespace tactus::detail {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(HistoryEntry, kind, batch, token, seconds)

void add_to_history(const std::filesystem::path& run_dir, const std::string& kind,
                    const Timestamp& at) {
  const nlohmann::json line = HistoryEntry{kind, at.batch, at.token, at.seconds()};
  try {
    File(run_dir / kHistoryFile, File::Mode::Append).write(line.dump() + '\n');
  } catch (const Error& error) {
    log::warning("{}", error.what());
  }
}

std::vector<HistoryEntry> read_history(const std::filesystem::path& run_dir) {
  std::vector<HistoryEntry> entries;
  std::ifstream file(run_dir / kHistoryFile);
  for (std::string line; std::getline(file, line);) {
    HistoryEntry entry;
    try {
      // A line that was cut short is continued by the next.
      nlohmann::json::parse(line.substr(line.rfind('{'))).get_to(entry);
    } catch (const std::exception&) {
      continue;
    }
    if (entry.kind != "save") {
      std::erase_if(entries, [&](const HistoryEntry& each) { return each.batch > entry.batch; });
    }
    entries.push_back(entry);
  }
  return entries;
}

}  // namespace tactus::detail
