#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "ops/graph_layout.h"
#include "tactus/ops/dropout.h"

namespace tactus::ops {

/// Runs the forward and backward pass of a model's layers as CUDA graphs. With small batches the
/// host takes longer to launch the kernels than the GPU takes to run them; a graph is one launch.
///
/// A pair of graphs is captured for each GraphLayout. All pairs share their memory, so a backward
/// pass must come before the next forward pass. Each backward pass writes the parameters' gradients
/// into the same tensors. A pass that needs no gradients gets only a forward graph, which draws the
/// same dropout as the pair's.
class GraphCache {
 public:
  /// It must launch the same work for the same shapes and `variant`, and neither read a value on
  /// the host nor upload one.
  using Layers =
      std::function<at::Tensor(const at::Tensor& x, const Sequences&, const DropoutSites&)>;

  struct Call {
    Layers layers;
    at::Tensor x;  ///< [tokens, hidden], as is the result
    const Sequences& sequences;
    const DropoutSites& dropouts;
    /// Every parameter that `layers` uses.
    at::TensorList parameters;
    /// Whatever else decides what `layers` launches.
    std::vector<std::int64_t> variant;
    /// For attention's dropout, which draws from the device's generator.
    std::uint64_t seed = 0;
  };

  /// Whether graphs are switched on, and are possible and worthwhile for this input under the
  /// present autocast.
  static bool applies(const at::Tensor& x, std::int64_t head_width);
  /// Undefined if the caller is to run the layers itself: capturing has failed and graphs are now
  /// off, or a pass without gradients would overwrite what a backward pass is yet to read.
  at::Tensor run(const Call& call);

  struct Shared;
  struct Captured;

 private:
  std::shared_ptr<Captured> graphs_for(const Call& call, const GraphLayout& layout);

  std::shared_ptr<Shared> shared_;
  std::map<std::vector<std::int64_t>, std::shared_ptr<Captured>> captured_;
};

}  // namespace tactus::ops
