#pragma once

#include <map>
#include <string>
#include <vector>

#include "distributed/mesh.h"
#include "ops/parameters.h"
#include "tactus/core/maps.h"
#include "weights/shards.h"

namespace tactus::detail {

/// How named tensors, such as a model's weights, are divided over a mesh. Every process has the
/// whole of a tensor that it does not list.
class Partition {
 public:
  Partition() = default;
  explicit Partition(Mesh mesh) : mesh_(std::move(mesh)) {}

  /// Notes this process's part of a tensor that its tensor group divides.
  void add(const std::string& name, Layout layout);
  /// The same, but with the rows of each part shared over the data group as well.
  Partition with_shared_rows(const TensorMap& tensors) const;
  /// That of an optimizer's state, where "NAME.KIND" is divided as NAME is, unless it is a scalar.
  Partition of_state(const TensorMap& state) const;

  bool empty() const { return entries_.empty(); }
  bool divides(const std::string& name) const { return entries_.contains(name); }

  /// That of this process's part.
  Shape shape_of(const std::string& name, const at::Tensor& whole) const;
  /// This process's part of a whole tensor, which may be lazy, in new memory.
  at::Tensor part_of(const std::string& name, const at::Tensor& whole, c10::Device device) const;
  /// Copies this process's part of a whole tensor, which may be lazy.
  void copy_into(const std::string& name, const at::Tensor& part, const at::Tensor& whole) const;
  /// copy_weights() from whole tensors into parts.
  void load(const TensorMap& parts, const TensorMap& wholes,
            const std::vector<std::string>& ignore = {}) const;
  /// Tensors that have the shapes of the wholes, and perhaps no values.
  TensorMap whole_shapes(TensorMap parts) const;
  /// Where the elements of this process's part lie in the whole. None if it has the whole.
  std::vector<ops::Box> boxes_of(const std::string& name) const;
  /// Views of what this process is to save. Of those that have the same part, only one is.
  std::vector<Shard> shards_to_save(const std::string& name, const at::Tensor& part) const;

  // Every process must call these.

  at::Tensor whole(const std::string& name, const at::Tensor& part) const;
  /// Turns sums over the parts, a row for each name, into sums over the wholes, in place.
  void add_up(const std::vector<std::string>& names, const at::Tensor& sums) const;

 private:
  struct Entry {
    Layout layout;
    bool is_over_tensor_group = false;
    bool is_over_data_group = false;
  };

  /// Whether this is the first of the processes that have the same part.
  bool is_first_holder(const std::string& name) const;

  Mesh mesh_;
  std::map<std::string, Entry> entries_;
};

/// The rows that a process has when a group shares them. All but the last shares are equally long.
Range row_share(std::int64_t rows, const ProcessGroup& group);

}  // namespace tactus::detail
