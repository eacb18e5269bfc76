#pragma once

#include <ATen/core/Tensor.h>

#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "tactus/core/random.h"

namespace tactus::ops {

struct DropoutMask;

/// Which elements one use of dropout removes. Each is decided by its row's key and its column, so
/// no mask is stored and a row loses the same elements in any batch.
struct Dropout {
  double rate = 0;
  at::Tensor keys;  ///< int64 [rows]; undefined when nothing is dropped
  /// For a library that can only be given one seed for all rows. A CUDA graph has none, since it is
  /// seeded as a whole.
  std::optional<std::uint64_t> seed;

  /// The dropout at one place in a model, for rows with these keys. Each place needs its own site.
  static Dropout at_site(double rate, std::span<const RandomKey> rows, std::uint64_t site,
                         c10::Device device = c10::kCPU);

  bool active() const { return keys.defined(); }
  /// For a tensor that has only some of the columns. `first` is int64 on the host: for each row, or
  /// once for all, the column that its first stands for.
  Dropout from_column(const at::Tensor& first) const;
  void expect_rows(std::string_view operation, std::int64_t rows) const;
  /// For the fused kernels. It points into `keys`.
  DropoutMask mask() const;
  /// For the reference: [rows, columns] of 0 and 1 / (1 - rate), in the type and place of `like`.
  at::Tensor factors(const at::Tensor& like, std::int64_t first_row, std::int64_t rows,
                     std::int64_t columns) const;
};

/// The keys of a pass's rows. They go to the device once, and each site's keys are made there.
class DropoutSites {
 public:
  DropoutSites(std::vector<RandomKey> rows, c10::Device device)
      : rows_(std::move(rows)), device_(device) {}
  /// For a CUDA graph, from the bits_of() its keys, which are on the device already.
  explicit DropoutSites(at::Tensor bits) : device_(bits.device()), on_device_(std::move(bits)) {}

  const std::vector<RandomKey>& rows() const { return rows_; }
  /// The same as Dropout::at_site().
  Dropout at(double rate, std::uint64_t site) const;

 private:
  std::vector<RandomKey> rows_;
  c10::Device device_;
  mutable at::Tensor on_device_;
};

/// int64 [keys], on the host.
at::Tensor bits_of(std::span<const RandomKey> keys);

/// x: [rows, columns].
at::Tensor dropout(const at::Tensor& x, const Dropout& dropout);

}  // namespace tactus::ops
