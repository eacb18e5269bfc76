#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

namespace tactus {

struct Batch;

/// Numbered samples. The loader calls it from several threads at once.
class Dataset {
 public:
  virtual ~Dataset() = default;

  virtual std::int64_t size() const = 0;
  /// Collects samples in the order given. The loader fills in the batch's `keys`.
  virtual Batch load(std::span<const std::int64_t> indices) const = 0;
  /// A sample's length, for batch sizes and run lengths in tokens.
  virtual std::int64_t tokens_in(std::int64_t /*index*/) const { return 0; }
  /// Text that changes when the samples do, so that a run does not resume on other data.
  virtual std::string fingerprint() const { return std::to_string(size()); }
};

namespace detail {

struct DatasetSplit {
  std::shared_ptr<const Dataset> rest;
  std::shared_ptr<const Dataset> held_out;
};

/// Sets `count` samples aside, chosen at random but the same for every seed.
DatasetSplit hold_out(const std::shared_ptr<const Dataset>& data, std::int64_t count);
std::shared_ptr<const Dataset> first_samples(std::shared_ptr<const Dataset> data,
                                             std::int64_t count);

}  // namespace detail
}  // namespace tactus
