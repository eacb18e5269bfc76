#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <utility>
#include <vector>

namespace tactus::ops {

/// Where sequences that lie end to end begin: sequence i is rows offsets[i] to offsets[i + 1].
/// What a GPU needs of that is uploaded at the first use, so the layers of a pass share one object.
class Sequences {
 public:
  Sequences(std::vector<std::int64_t> offsets);
  Sequences(std::initializer_list<std::int64_t> offsets) : Sequences(std::vector(offsets)) {}
  /// For a CUDA graph, whose offsets the host never sees. Only flash attention can use it.
  explicit Sequences(at::Tensor offsets_on_device, std::int64_t longest)
      : longest_(longest), on_device_(std::move(offsets_on_device)) {}

  bool is_only_on_device() const { return offsets_.empty() && on_device_.defined(); }
  const std::vector<std::int64_t>& offsets() const { return offsets_; }
  const std::vector<std::int64_t>& lengths() const { return lengths_; }
  std::int64_t longest() const { return longest_; }

  /// The offsets in int32, as flash attention takes them.
  const at::Tensor& offsets_on(c10::Device device) const;

  /// For attention on sequences that are padded to the longest.
  struct Padding {
    /// int64 [tokens]: each token's place among the padded ones.
    at::Tensor rows;
    /// What is added to the scores: -∞ for the padding's keys, and ALiBi's bias if it has slopes.
    at::Tensor bias;
    std::vector<double> slopes;
  };
  /// On the device and in the type of `like`.
  const Padding& padding_for(const at::Tensor& like, const std::vector<double>& slopes) const;

 private:
  std::vector<std::int64_t> offsets_;
  std::vector<std::int64_t> lengths_;
  std::int64_t longest_ = 0;
  mutable at::Tensor on_device_;
  mutable std::optional<Padding> padding_;
};

}  // namespace tactus::ops
