#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <memory>
#include <vector>

namespace tactus::detail {

class TensorParallel;

/// A Model that processes can hold in parts. Every tasks::TaskModel is one.
class Shardable {
 public:
  virtual ~Shardable() = default;

  /// Throws an InputError unless split() can divide it among so many processes.
  virtual void check_split(std::int64_t processes) const = 0;
  virtual void split(const std::shared_ptr<TensorParallel>& group) = 0;

  /// Whether it has blocks for ZeRO's stage 3 to gather in turn.
  virtual bool has_blocks() const = 0;
  /// From now on a block calls `fetch` with its number before it reads its matrices. Returns those,
  /// block by block.
  virtual std::vector<std::vector<at::Tensor>> fetch_blocks_with(
      const std::function<void(std::size_t)>& fetch) = 0;

  /// Whether split() or fetch_blocks_with() has been called.
  virtual bool is_sharded() const = 0;
};

}  // namespace tactus::detail
