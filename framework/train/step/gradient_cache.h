#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

#include "distributed/process_group.h"
#include "tactus/train/model_features.h"

namespace tactus::detail {

/// The loss of a batch whose samples are compared with each other, and its gradient by each
/// sample's embeddings. With that, each microbatch can go backward by itself, and the sum is the
/// gradient of the whole batch (Gao et al., 2021).
class GradientCache {
 public:
  /// `own` has the embeddings of this process's samples, in any number of parts.
  GradientCache(const ContrastsSamples& model, const std::vector<at::Tensor>& own,
                ProcessGroup& group, c10::Device device);

  /// The summed loss of this process's next samples. Its gradient is that of all samples' losses.
  at::Tensor next_loss(const at::Tensor& embeddings);

 private:
  at::Tensor losses_;
  at::Tensor gradients_;
  std::int64_t next_ = 0;
};

}  // namespace tactus::detail
