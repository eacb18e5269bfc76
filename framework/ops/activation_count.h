#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <functional>
#include <vector>

#include "tactus/ops/kernels.h"

namespace tactus::detail {

/// A training pass in bytes alone. A model lists the operations of its forward pass, and this
/// plays the backward pass through to find the most memory that is held at once.
class ActivationCount {
 public:
  /// How the pass will run, which may be on another machine.
  struct Settings {
    bool is_on_gpu = false;
    /// Never Precision::Auto.
    Precision precision = Precision::Fp32;
    /// The size of a tensor group.
    std::int64_t splits = 1;
    /// ZeRO's stage 3, whose matmuls save no copy of the weights.
    bool gathers_blocks = false;
    /// As if every block were recomputed.
    bool recomputes = false;
    bool has_teacher = false;
    /// The type in which a parameter, and so its gradient, will be held.
    std::function<at::ScalarType(const at::Tensor&)> type_of;
  };

  struct Operation {
    /// What it saves for the backward pass.
    double kept = 0;
    /// What else its backward pass holds, but for the gradients of its parameters.
    double scratch = 0;
    std::vector<at::Tensor> parameters;
  };

  explicit ActivationCount(Settings settings) : settings_(std::move(settings)) {}
  /// An empty one for a part of this pass, with the same rows.
  ActivationCount part() const;

  const Settings& settings() const { return settings_; }
  bool is_mixed() const { return settings_.precision != Precision::Fp32; }
  /// Of an element of a matmul's operands.
  double element_bytes() const { return is_mixed() ? 2 : 4; }

  /// The rows from here on are the tokens of sequences that begin at these offsets.
  void set_sequences(const std::vector<std::int64_t>& offsets);
  /// Those rows stand for these whole sequences, which share their beginnings.
  void set_whole_sequences(std::vector<std::int64_t> offsets) { whole_ = std::move(offsets); }
  /// An empty one with a row for each token of the whole sequences.
  ActivationCount expanded() const;
  /// From here on there are only so many rows.
  void keep_only(std::int64_t rows) { rows_ = rows; }
  std::int64_t rows() const { return rows_; }
  /// The sequences, and the length of the longest.
  std::int64_t sequences() const { return sequences_; }
  std::int64_t longest() const { return longest_; }

  /// The bytes of a matrix with those rows, as matmuls take it and in fp32.
  double narrow(std::int64_t columns) const { return elements(columns) * element_bytes(); }
  double wide(std::int64_t columns) const { return elements(columns) * 4; }
  /// This process's share of what tensor parallelism divides.
  std::int64_t share(std::int64_t count) const { return count / settings_.splits; }
  /// The bytes of this process's part of a parameter.
  double bytes_of(const at::Tensor& parameter) const;

  void add(Operation operation) { operations_.push_back(std::move(operation)); }
  /// Adds a part of which only its input, of `kept` bytes, is saved.
  void add_recomputed(const ActivationCount& part, double kept);

  /// With `keeps_gradients`, the gradients that the pass makes count from then on. Otherwise each
  /// goes as soon as it is whole, since it is added to an older one or sent away.
  double peak(bool keeps_gradients) const;
  /// About what the pass takes without gradients.
  double largest_operation() const;

 private:
  double elements(std::int64_t columns) const { return static_cast<double>(rows_ * columns); }
  double gradient_bytes(const Operation& operation) const;

  Settings settings_;
  std::int64_t rows_ = 0, sequences_ = 0, longest_ = 0;
  std::vector<std::int64_t> whole_;
  std::vector<Operation> operations_;
};

}  // namespace tactus::detail
