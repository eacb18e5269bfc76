#include "tactus/distributed/buckets.h"

#include <algorithm>
#include <numeric>

#include "tactus/distributed/process_group.h"

namespace tactus::detail {
namespace {

// The largest first, each to whoever has least.
std::vector<int> owners_of(const std::vector<NamedParameter>& parameters, int owners) {
  std::vector<int> owner(parameters.size(), ProcessGroup::kEveryone);
  if (owners == 1) return owner;
  std::vector<std::size_t> by_size(parameters.size());
  std::iota(by_size.begin(), by_size.end(), 0);
  std::ranges::stable_sort(by_size, std::greater(),
                           [&](std::size_t i) { return parameters[i].tensor.numel(); });
  std::vector<std::int64_t> loads(owners);
  for (const std::size_t i : by_size) {
    const auto lightest = std::ranges::min_element(loads);
    *lightest += parameters[i].tensor.numel();
    owner[i] = static_cast<int>(lightest - loads.begin());
  }
  return owner;
}

}  // namespace

std::vector<Bucket> make_buckets(const std::vector<NamedParameter>& parameters, int owners,
                                 std::int64_t bytes) {
  const std::vector<int> owner = owners_of(parameters, owners);
  std::vector<Bucket> buckets;
  for (std::size_t i = parameters.size(); i-- > 0;) {
    const at::Tensor& tensor = parameters[i].tensor;
    auto latest = std::ranges::find(buckets.rbegin(), buckets.rend(), owner[i], &Bucket::owner);
    const bool fits = latest != buckets.rend() &&
                      parameters[latest->members[0]].tensor.dtype() == tensor.dtype() &&
                      (latest->elements + tensor.numel()) * tensor.element_size() <= bytes;
    Bucket& bucket = fits ? *latest : buckets.emplace_back(Bucket{owner[i]});
    bucket.members.push_back(i);
    bucket.sizes.push_back(tensor.numel());
    bucket.elements += tensor.numel();
  }
  // In the order in which they become complete.
  std::ranges::sort(buckets, std::greater(),
                    [](const Bucket& bucket) { return bucket.members.back(); });
  return buckets;
}

}  // namespace tactus::detail
