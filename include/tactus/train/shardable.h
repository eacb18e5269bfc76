#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <memory>
#include <vector>

namespace tactus::detail {

class TensorParallel;
struct MatrixStack;

/// A Model that processes can hold in parts. Every tasks::TaskModel is one.
class Shardable {
 public:
  /// Gives the whole values of one of a block's matrices, perhaps in a narrower type.
  using Fetch = std::function<at::Tensor(std::size_t block, const at::Tensor& parameter)>;

  virtual ~Shardable() = default;

  /// Throws an InputError unless split() can divide it among so many processes.
  virtual void check_split(std::int64_t processes) const = 0;
  virtual void split(const std::shared_ptr<TensorParallel>& group) = 0;

  /// Whether it has blocks for ZeRO's stage 3 to gather in turn.
  virtual bool has_blocks() const = 0;
  /// From now on a block reads its matrices through `fetch`. Returns those, block by block.
  virtual std::vector<std::vector<at::Tensor>> fetch_blocks_with(const Fetch& fetch) = 0;

  /// The frozen matrices, by how they are to lie in memory.
  virtual std::vector<MatrixStack> frozen_stacks() = 0;

  /// Whether split() or fetch_blocks_with() has been called.
  virtual bool is_sharded() const = 0;
};

}  // namespace tactus::detail
