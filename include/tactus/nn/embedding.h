#pragma once

#include <torch/nn/module.h>

#include <optional>

#include "tactus/nn/initializer.h"
#include "tactus/nn/weight.h"

namespace tactus::nn {

/// A Weight with a row for each id.
class Embedding : public torch::nn::Module {
 public:
  /// The row `padding` begins at zero, and lookups give it no gradient.
  Embedding(std::int64_t rows, std::int64_t width, std::optional<std::int64_t> padding = {},
            const Initializer& initializer = {})
      : Embedding(initializer.matrix(rows, width, padding), padding) {}
  /// With values that have been made already.
  Embedding(const at::Tensor& values, std::optional<std::int64_t> padding)
      : weight_(*this, values), padding_(padding.value_or(-1)) {}

  at::Tensor forward(const at::Tensor& ids) const { return weight_.lookup(ids, padding_); }
  /// Leaves each process a share of the rows. Its results stay whole.
  void split(const TensorGroup& group) { weight_.split_outputs(group, {rows()}); }

  Weight& weight() { return weight_; }
  const Weight& weight() const { return weight_; }
  std::int64_t rows() const { return weight_.out_features(); }
  std::int64_t width() const { return weight_.in_features(); }
  c10::Device device() const { return weight_.device(); }

 private:
  Weight weight_;
  std::int64_t padding_;
};

}  // namespace tactus::nn
