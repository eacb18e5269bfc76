#include "checkpoint/parts_folder.h"

#include <algorithm>
#include <format>
#include <thread>

#include "core/glob.h"
#include "core/json.h"
#include "tactus/core/files.h"

namespace tactus::detail {
namespace {

namespace fs = std::filesystem;

std::string receipt_name(int rank) { return std::format("receipt-{}.json", rank); }

}  // namespace

void write_part(const Snapshot& part, int rank, const fs::path& parts) {
  nlohmann::json files = nlohmann::json::object();
  try {
    for (const auto& [name, record] : write_snapshot_files(part, parts)) {
      files[name] = {{"size", record.size}, {"checksum", record.checksum}};
    }
  } catch (...) {
    const std::string cause = message_of();
    // On a full disk, this makes room for the receipt.
    for (const auto& [name, tensors] : part.tensor_files) fs::remove(parts / name);
    write_file_atomically(parts / receipt_name(rank), json_text({{"error", cause}}));
    throw Error("could not save this process's part of a checkpoint: " + cause);
  }
  write_file_atomically(parts / receipt_name(rank), json_text({{"files", files}}));
}

FileRecords collect_parts(const ExpectedParts& parts, const fs::path& target) {
  using namespace std::chrono_literals;
  using Clock = std::chrono::steady_clock;
  // Shorter than the time for which a failed job is left to close its files.
  constexpr auto kLastChance = 10s;
  Clock::time_point deadline = Clock::now() + parts.timeout;
  FileRecords records;
  for (int rank = 1; rank < parts.processes; ++rank) {
    // Listing the folder makes a network file system look again, which asking for a name may not.
    while (entries_matching(parts.folder, receipt_name(rank).c_str()).empty()) {
      if (parts.run_has_ended.stop_requested()) {
        deadline = std::min(deadline, Clock::now() + kLastChance);
      }
      if (Clock::now() > deadline) throw Error(std::format("rank {} did not write its part", rank));
      std::this_thread::sleep_for(5ms);
    }
    const nlohmann::json receipt = read_json_object(parts.folder / receipt_name(rank));
    if (receipt.contains("error")) {
      throw Error(std::format("rank {}: {}", rank, receipt["error"].get<std::string>()));
    }
    for (const auto& [name, record] : receipt.at("files").items()) {
      move_path(parts.folder / name, target / name);
      records[name] = {record.at("size"), record.at("checksum")};
    }
  }
  return records;
}

}  // namespace tactus::detail
