#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <string>
#include <vector>

namespace tactus::detail {

struct NamedParameter {
  std::string name;
  at::Tensor tensor;
};

/// Parameters that travel as one flat tensor.
struct Bucket {
  /// The process that alone updates them, or ProcessGroup::kEveryone.
  int owner;
  /// Places in the list of parameters.
  std::vector<std::size_t> members;
  std::vector<std::int64_t> sizes;
  std::int64_t elements = 0;
};

/// Groups the parameters, last first as their gradients come, into buckets of about `bytes`. With
/// more than one `owners`, each whole parameter is given to one, to balance their sizes.
std::vector<Bucket> make_buckets(const std::vector<NamedParameter>& parameters, int owners,
                                 std::int64_t bytes);

}  // namespace tactus::detail
