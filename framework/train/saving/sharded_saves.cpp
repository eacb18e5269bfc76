#include "train/saving/sharded_saves.h"

#include <algorithm>
#include <format>
#include <random>
#include <utility>

#include "checkpoint/parts_folder.h"
#include "core/json.h"
#include "tactus/checkpoint/checkpoint_folder.h"
#include "tactus/core/log.h"
#include "tactus/train/supports_lora.h"

namespace tactus::detail {
namespace {

bool is_visible(std::filesystem::path reached, const std::filesystem::path& rest) {
  for (const std::filesystem::path& step : rest) {
    // Opening a folder makes a network file system look again, which asking for a name may not.
    std::error_code absent;
    const std::filesystem::directory_iterator opened(reached, absent);
    reached /= step;
  }
  return std::filesystem::exists(reached);
}

}  // namespace

void ShardedSaves::find_out_whether_possible(const RunFolder& folder,
                                             const std::vector<Saver*>& savers) {
  const StateData& data = run_.data;
  // An adapter is small, and must stay a folder that PEFT loads.
  if (data.parallelism().updates().empty() || adapter_of(*data.model) != nullptr) return;
  // New folders, since a copy of the run on another host's disk has all the old ones.
  std::vector<std::string> probes;
  probes.reserve(savers.size());
  for (const Saver* const saver : savers) probes.push_back(make_place(folder, saver->folder()));
  const std::vector<std::string> of_first =
      nlohmann::json::parse(data.group->from_first(json_line(probes)));
  const std::vector<std::string> answers = data.group->gather(
      std::ranges::all_of(of_first, std::bind_front(is_visible, folder.path())) ? "yes" : "no");
  for (const std::string& probe : probes) {
    std::filesystem::remove_all((folder.path() / probe).parent_path());
  }
  const auto blind = std::ranges::find(answers, "no");
  are_possible_ = blind == answers.end();
  if (are_possible_) return;

  const std::string fact =
      std::format("rank {} does not see rank 0's run.dir", blind - answers.begin());
  if (data.parallelism().shards_model()) {
    throw InputError(fact + "; a sharded model needs it on a file system that all processes share");
  }
  if (data.group->is_first()) log::warning("{}, so rank 0 gathers each checkpoint", fact);
}

std::filesystem::path ShardedSaves::make_place(const RunFolder& folder,
                                               const std::string& saver_folder) const {
  // A process that has outlived an earlier attempt may still be writing to its own place.
  const std::filesystem::path place =
      CheckpointFolder(saver_folder, folder.id()).place_for_parts() /
      std::to_string(std::random_device()());
  create_folder(run_.setup.run.dir / place);
  return place;
}

void ShardedSaves::expect_parts(Snapshot& snapshot, const std::filesystem::path& place) const {
  snapshot.collect_parts = std::bind_front(
      collect_parts, ExpectedParts{run_.setup.run.dir / place, run_.data.group->size(),
                                   std::chrono::nanoseconds(run_.setup.distributed.timeout.count()),
                                   run_has_ended_.get_token()});
}

void ShardedSaves::write(Snapshot part, const std::filesystem::path& place) {
  writes_.push_back(
      std::async(std::launch::async, [part = std::move(part), rank = run_.data.group->rank(),
                                      folder = run_.setup.run.dir / place]() mutable {
        // Or the future would keep the copy until the next save.
        write_part(std::exchange(part, {}), rank, folder);
      }));
}

void ShardedSaves::check_writes() {
  while (!writes_.empty() &&
         writes_.front().wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
    std::future<void> ended = std::move(writes_.front());
    writes_.erase(writes_.begin());
    ended.get();
  }
}

}  // namespace tactus::detail
