#pragma once

#include <vector>

#include "tactus/train/model.h"

// Two mistakes that LibTorch invites, and that only the graph of a loss shows.
namespace tactus::detail {

/// Throws if a term that weighs more than 1 is the mean over a batch of so many `samples`.
void check_are_sums(const std::vector<at::Tensor>& terms, const std::vector<double>& weights,
                    std::int64_t samples);

/// Warns of a tensor that gets a gradient in two passes running, and is no parameter of the model.
/// It cannot be an error, since a model may differentiate by a constant input.
class StrayParameterWatch {
 public:
  void look_at(const at::Tensor& loss, const Model& model);

 private:
  int passes_ = 0;
  /// Those of the first pass.
  std::vector<at::Tensor> strays_;
};

}  // namespace tactus::detail
