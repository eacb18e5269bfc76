#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <vector>

#include "ops/graphs.h"
#include "tactus/nn/block.h"

namespace tactus::nn {

/// Replays a Transformer's blocks as CUDA graphs, where `run.cuda_graphs` asks for that.
class BlockGraphs {
 public:
  using Blocks = std::deque<Block>;
  /// Runs all of them on every row.
  using RunBlocks = std::function<at::Tensor(const at::Tensor& x, Pass& pass)>;

  /// There must be a block. Undefined where graphs do not apply. A pass in training mode takes them
  /// with gradients or without, so that the two passes of a gradient cache draw the same dropout.
  at::Tensor replay(const Blocks& blocks, const RunBlocks& run, const at::Tensor& x,
                    const Batch& batch, const Pass& pass);
  /// For when the blocks have got new modules.
  void forget_modules() { modules_.clear(); }

 private:
  void list_modules(const Blocks& blocks);
  std::vector<std::int64_t> present_adapters() const;

  ops::GraphCache cache_;
  /// Of all blocks. Walking the modules for them would slow each small step.
  std::vector<std::shared_ptr<torch::nn::Module>> modules_;
  std::vector<const Weight*> weights_;
  std::vector<at::Tensor> parameters_;
  /// Which weights used an adapter when these were listed.
  std::vector<std::int64_t> adapters_;
};

}  // namespace tactus::nn
