#include "weights/shards.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <utility>

#include "weights/lazy_tensor.h"

namespace tactus::detail {
namespace {

Range range_of(const Shard& shard, std::size_t dimension) {
  return {shard.offset[dimension], shard.tensor.sizes()[dimension]};
}

// Of some whole rows, the columns that the shard has.
at::Tensor columns_of(at::Tensor rows, const Shard& shard) {
  for (std::int64_t dimension = 1; dimension < rows.dim(); ++dimension) {
    rows = rows.narrow(dimension, shard.offset[dimension], shard.tensor.size(dimension));
  }
  return rows;
}

bool lies_within(const Shard& shard, const Shard& model) {
  const std::size_t dimensions = model.whole.size();
  if (shard.whole != model.whole || shard.offset.size() != dimensions ||
      shard.tensor.sizes().size() != dimensions || shard.tensor.dtype() != model.tensor.dtype()) {
    return false;
  }
  for (std::size_t dimension = 0; dimension < dimensions; ++dimension) {
    const Range range = range_of(shard, dimension);
    if (range.first < 0 || range.first > shard.whole[dimension] - range.count) return false;
  }
  return true;
}

bool share_elements(const Shard& first, const Shard& second) {
  for (std::size_t dimension = 0; dimension < first.whole.size(); ++dimension) {
    if (range_of(first, dimension).overlap(range_of(second, dimension)).count == 0) return false;
  }
  return true;
}

}  // namespace

Range Range::overlap(Range other) const {
  const std::int64_t start = std::max(first, other.first);
  return {start, std::max<std::int64_t>(0, std::min(end(), other.end()) - start)};
}

Layout::Layout(at::IntArrayRef whole) : whole_(whole.vec()) {
  ranges_.reserve(whole.size());
  for (const std::int64_t size : whole) ranges_.push_back({Range{0, size}});
}

Layout Layout::narrowed(std::int64_t dimension, const std::vector<Range>& ranges) const {
  Layout narrow = *this;
  std::vector<Range>& kept = narrow.ranges_.at(dimension);
  kept.clear();
  for (const Range wanted : ranges) {
    std::int64_t place = 0;
    for (const Range own : ranges_[dimension]) {
      const Range common = wanted.overlap({place, own.count});
      if (common.count > 0) kept.push_back({own.first + common.first - place, common.count});
      place += own.count;
    }
  }
  return narrow;
}

Shape Layout::shape() const {
  Shape sizes(ranges_.size());
  for (std::size_t dimension = 0; dimension < sizes.size(); ++dimension) {
    for (const Range range : ranges_[dimension]) sizes[dimension] += range.count;
  }
  return sizes;
}

std::vector<Shard> Layout::shards_of(const at::Tensor& part) const {
  std::vector<Shard> shards = {{whole_, {}, part.detach()}};
  for (std::int64_t dimension = 0; dimension < std::ssize(ranges_); ++dimension) {
    for (const Shard& wide : std::exchange(shards, {})) {
      std::int64_t place = 0;
      for (const Range range : ranges_[dimension]) {
        Shard& shard = shards.emplace_back(wide);
        shard.offset.push_back(range.first);
        shard.tensor = wide.tensor.narrow(dimension, place, range.count);
        place += range.count;
      }
    }
  }
  return shards;
}

void Layout::copy_into(const at::Tensor& part, const at::Tensor& whole) const {
  for (const Shard& shard : shards_of(part)) {
    const Range own = range_of(shard, 0);
    for_each_piece(whole, own.first, own.count, [&](std::int64_t first, const at::Tensor& rows) {
      shard.tensor.narrow(0, first - own.first, rows.size(0)).copy_(columns_of(rows, shard));
    });
  }
}

bool make_a_whole(const std::vector<Shard>& shards) {
  double elements = 0;
  for (auto shard = shards.begin(); shard != shards.end(); ++shard) {
    const auto collides = [&](const Shard& earlier) { return share_elements(earlier, *shard); };
    if (!lies_within(*shard, shards[0]) || std::any_of(shards.begin(), shard, collides)) {
      return false;
    }
    elements += static_cast<double>(shard->tensor.numel());
  }
  double needed = 1;
  for (const std::int64_t size : shards.at(0).whole) needed *= static_cast<double>(size);
  return elements == needed;
}

at::Tensor assembled(std::vector<Shard> shards) {
  if (shards.size() == 1) return shards[0].tensor;
  const Shape whole = shards.at(0).whole;
  const at::ScalarType type = shards[0].tensor.scalar_type();
  return lazy_tensor(
      whole, type, [=, shards = std::move(shards)](std::int64_t first, std::int64_t count) {
        Shape shape = whole;
        shape[0] = count;
        at::Tensor rows = at::empty(shape, type);
        for (const Shard& shard : shards) {
          const Range common = range_of(shard, 0).overlap({first, count});
          if (common.count == 0) continue;
          columns_of(rows.narrow(0, common.first - first, common.count), shard)
              .copy_(rows_of(shard.tensor, common.first - shard.offset[0], common.count));
        }
        return rows;
      });
}

}  // namespace tactus::detail
