#pragma once

#include <functional>

#include "formats/torch_file.h"
#include "tactus/core/maps.h"

namespace tactus::detail {

/// The optimizer files of DeepSpeed's ZeRO, one for each rank. Each has a flat share of every group
/// of parameters. In stages 1 and 2 a group is laid end to end and then cut into shares. In stage 3
/// each parameter is cut, with padding, and a share is the rank's pieces end to end.
class ZeroShards {
 public:
  /// `files` are in the order of their ranks. `shapes` is the model file's param_shapes.
  ZeroShards(const std::vector<std::filesystem::path>& files, const Pickled& shapes);

  bool is_stage_3() const;
  /// The fp32 weights that the optimizer updates.
  TensorMap weights();
  /// "exp_avg" or "exp_avg_sq", by the weights' names. Empty if the optimizer has no such state.
  TensorMap moments(std::string_view kind);
  std::optional<std::int64_t> step();

 private:
  struct Parameter {
    std::string name;
    std::vector<std::int64_t> shape;
    std::int64_t size;
  };
  using Group = std::vector<Parameter>;
  /// A rank's flat tensor for each group.
  using Shares = std::function<std::vector<const Pickled*>(const TorchFile&)>;

  void read_shapes(const Pickled& shapes);
  TensorMap merge(const Shares& shares_of);
  void merge_whole_group(const Group& group, const std::vector<const Pickled*>& shares,
                         TensorMap& merged);
  void merge_cut_parameters(const std::vector<std::vector<const Pickled*>>& shares,
                            TensorMap& merged);

  std::vector<std::unique_ptr<TorchFile>> ranks_;
  std::vector<Group> groups_;
};

}  // namespace tactus::detail
