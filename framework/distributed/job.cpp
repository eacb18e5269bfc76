#include "distributed/job.h"

#include <format>
#include <numeric>

#include "core/strings.h"
#include "tactus/core/time.h"

namespace tactus::detail {

std::vector<int> Job::all_ranks() const {
  std::vector<int> ranks(size_);
  std::iota(ranks.begin(), ranks.end(), 0);
  return ranks;
}

std::string Job::timeout_message(const std::vector<int>& ranks) const {
  if (ranks.empty()) return "the processes are all waiting, but not for the same thing";
  std::vector<std::string> names;
  names.reserve(ranks.size());
  for (const int rank : ranks) names.push_back(std::format("rank {}", rank));
  return timeout_message(brief_list(names));
}

std::string Job::timeout_message(const std::string& who) const {
  return std::format("{} did not answer within {} (distributed.timeout)", who,
                     Time(timeout()).to_string());
}

std::optional<std::string> Job::failure() const {
  const std::scoped_lock lock(failure_mutex_);
  return failure_;
}

void Job::note_failure(const std::string& message) {
  const std::scoped_lock lock(failure_mutex_);
  if (!failure_) failure_ = message;
}

void Job::announce_failure(const std::string& message) noexcept {
  if (has_failed_.exchange(true)) return;
  try {
    send_failure(std::format("rank {} failed: {}", rank_, message));
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the others will time out
  }
}

std::string name_of_members(const std::vector<int>& members) {
  std::string list;
  for (const int member : members) list += std::format("{},", member);
  return std::format("{:x}", std::hash<std::string>()(list));
}

}  // namespace tactus::detail
