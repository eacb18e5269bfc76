#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <string>
#include <vector>

#include "distributed/process_group.h"
#include "weights/shards.h"

namespace tactus::detail {

struct NamedParameter {
  std::string name;
  at::Tensor tensor;
};

/// Which processes of a group update a parameter.
enum class Sharing : std::uint8_t {
  /// All update all of it.
  None,
  /// One updates all of it, for an optimizer that needs whole tensors.
  ByOwner,
  /// Each updates its row_share(). All update a scalar.
  ByRows
};

/// Parameters of one type that travel as one flat tensor.
struct Bucket {
  /// For `owner`.
  static constexpr int kByRows = -2;

  /// The process that alone updates them, ProcessGroup::kEveryone or kByRows.
  int owner;
  std::vector<at::Tensor> parameters;
  /// Theirs, from before any rows were shared out.
  std::vector<Shape> shapes;
  /// The place of the earliest in the model's list.
  std::size_t earliest = 0;

  bool is_frozen() const;

  // A bucket that is shared by rows travels as [processes, n]. A row of that has a process's share
  // of each tensor, padded to the longest share.

  /// A lone tensor that needs no padding is not copied.
  at::Tensor pack(const std::vector<at::Tensor>& wholes, const ProcessGroup& group) const;
  /// With only this process's row filled.
  at::Tensor pack_shares(const std::vector<at::Tensor>& shares, const ProcessGroup& group,
                         at::ScalarType type) const;
  /// A lone tensor is not copied.
  std::vector<at::Tensor> unpack(const at::Tensor& packed) const;
  /// Views of this process's row.
  std::vector<at::Tensor> unpack_shares(const at::Tensor& row, const ProcessGroup& group) const;
};

/// Groups the parameters, last first as their gradients come, into buckets of about `bytes`.
std::vector<Bucket> make_buckets(const std::vector<NamedParameter>& parameters, Sharing sharing,
                                 int processes, std::int64_t bytes);

}  // namespace tactus::detail
