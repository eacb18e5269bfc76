#pragma once

#include <memory>

#include "distributed/process_group.h"

namespace tactus::detail {

/// A run's processes as a grid. Those of a tensor group have neighbouring ranks, and work on the
/// same samples with a part of each layer. Those of a data group have the same part, and other
/// samples.
struct Mesh {
  /// Of this process alone.
  Mesh() : Mesh(std::make_shared<ProcessGroup>()) {}
  /// Every process must call it. `tensor_size` divides their number.
  explicit Mesh(std::shared_ptr<ProcessGroup> all, int tensor_size = 1);

  std::shared_ptr<ProcessGroup> world;
  std::shared_ptr<ProcessGroup> data;
  std::shared_ptr<ProcessGroup> tensor;
};

}  // namespace tactus::detail
