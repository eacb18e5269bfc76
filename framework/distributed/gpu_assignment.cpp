#include "distributed/gpu_assignment.h"

#include <algorithm>
#include <format>
#include <map>
#include <set>

#include "tactus/core/errors.h"

namespace tactus::detail {
namespace {

// A bipartite matching of ranks and GPUs, by augmenting paths.
class GpuMatching {
 public:
  explicit GpuMatching(const std::vector<GpuView>& views) : views_(views), indices_(views.size()) {}

  const std::vector<std::optional<int>>& indices() const { return indices_; }

  void place(int rank) {
    std::set<Gpu> tried;
    if (take_or_displace(rank, tried)) return;
    const Gpu wanted = gpu_of(rank, choices_of(rank).front());
    throw InputError(
        std::format("ranks {} and {} would share {} on {}, and each process needs a GPU of its "
                    "own; start fewer "
                    "there, or check LOCAL_RANK and CUDA_VISIBLE_DEVICES",
                    owners_.at(wanted), rank, wanted.second, wanted.first));
  }

 private:
  // A host and a UUID.
  using Gpu = std::pair<std::string, std::string>;

  Gpu gpu_of(int rank, int index) const { return {views_[rank].host, views_[rank].uuids[index]}; }

  // The best first.
  std::vector<int> choices_of(int rank) const {
    const GpuView& view = views_[rank];
    const auto count = static_cast<int>(view.uuids.size());
    if (view.is_told && view.local_rank < count) return {view.local_rank};
    std::vector<int> choices(count);
    for (int i = 0; i < count; ++i) choices[i] = ((view.local_rank % count) + i) % count;
    return choices;
  }

  // NOLINTNEXTLINE(misc-no-recursion): no deeper than a host has GPUs
  bool take_or_displace(int rank, std::set<Gpu>& tried) {
    const std::vector<int> choices = choices_of(rank);
    auto choice = std::ranges::find_if(
        choices, [&](int index) { return !owners_.contains(gpu_of(rank, index)); });
    for (auto taken = choices.begin(); choice == choices.end() && taken != choices.end(); ++taken) {
      const Gpu gpu = gpu_of(rank, *taken);
      if (tried.insert(gpu).second && take_or_displace(owners_.at(gpu), tried)) choice = taken;
    }
    if (choice == choices.end()) return false;
    owners_[gpu_of(rank, *choice)] = rank;
    indices_[rank] = *choice;
    return true;
  }

  const std::vector<GpuView>& views_;
  std::vector<std::optional<int>> indices_;
  std::map<Gpu, int> owners_;
};

}  // namespace

std::vector<std::optional<int>> assign_gpus(const std::vector<GpuView>& views) {
  const auto has_none = [](const GpuView& view) { return view.uuids.empty(); };
  const auto with = std::ranges::find_if_not(views, has_none);
  const auto without = std::ranges::find_if(views, has_none);
  if (with == views.end()) return std::vector<std::optional<int>>(views.size());
  if (without != views.end()) {
    throw InputError(std::format("rank {} would train on a GPU, but rank {} on the CPU of {}",
                                 with - views.begin(), without - views.begin(), without->host));
  }
  GpuMatching matching(views);
  for (int rank = 0; rank < std::ssize(views); ++rank) matching.place(rank);
  return matching.indices();
}

}  // namespace tactus::detail
