#pragma once

#include <ATen/core/Tensor.h>

#include <map>
#include <optional>
#include <vector>

#include "tactus/ops/attention.h"

namespace tactus::nn {

class Attention;

/// The keys and the values of the tokens so far, for each layer and each sequence. The first pass
/// brings sequences of any lengths, and each later one brings one more token of each.
class KeyValueCache {
 public:
  /// Before the layers of a pass over these new tokens.
  void begin_pass(const ops::Sequences& added, c10::Device device);
  bool is_first_pass() const { return passes_ == 1; }
  /// int64 [tokens of the pass], on the host: each one's place in its whole sequence.
  const at::Tensor& positions() const { return positions_; }

  /// Keeps the keys and the values of `qkv`, which is as ops::attention() takes it.
  void store(const Attention* layer, const at::Tensor& qkv, ops::HeadCounts heads);
  /// What ops::attention() would give the tokens of a later pass, once they have been stored.
  at::Tensor attend(const Attention* layer, const at::Tensor& qkv, ops::HeadCounts heads,
                    const std::vector<double>& slopes, std::optional<std::int64_t> window) const;

  /// Forgets all but these sequences.
  void keep_only(const std::vector<std::int64_t>& sequences);

 private:
  /// Each is as ops::StoredTokens has its heads.
  std::map<const Attention*, at::Tensor> layers_;
  std::vector<std::int64_t> lengths_;
  std::int64_t longest_ = 0;
  std::int64_t passes_ = 0;
  at::Tensor positions_;
  /// On the device: the sequence and the position of each token of the pass.
  at::Tensor rows_, places_;
};

}  // namespace tactus::nn
