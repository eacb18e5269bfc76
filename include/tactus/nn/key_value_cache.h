#pragma once

#include <ATen/core/Tensor.h>

#include <concepts>
#include <map>
#include <memory>
#include <vector>

#include "tactus/ops/sequences.h"

namespace tactus::nn {

class Mixer;

/// What a mixer remembers of each sequence's tokens so far, such as their keys and values.
class MixerState {
 public:
  virtual ~MixerState() = default;

  /// Forgets all but these sequences, which are int64 on the device.
  virtual void keep_only(const at::Tensor& sequences) = 0;
};

/// The state of each mixer while a model generates. The first pass brings sequences of any lengths,
/// and each later one brings one more token of each.
class KeyValueCache {
 public:
  /// Before the layers of a pass over these new tokens.
  void begin_pass(const ops::Sequences& added, c10::Device device);
  /// Forgets all but these sequences.
  void keep_only(const std::vector<std::int64_t>& sequences);

  /// The mixer's own, which is made at its first call.
  template <std::derived_from<MixerState> State>
  State& state_of(const Mixer& mixer) {
    std::unique_ptr<MixerState>& state = states_[&mixer];
    if (!state) state = std::make_unique<State>();
    return dynamic_cast<State&>(*state);
  }

  bool is_first_pass() const { return passes_ == 1; }
  std::int64_t sequences() const { return std::ssize(lengths_); }
  /// In tokens, with those of this pass.
  std::int64_t longest() const { return longest_; }
  /// int64 [tokens of the pass], on the host: each one's place in its whole sequence.
  const at::Tensor& positions() const { return positions_; }
  /// The same on the device, and there too each one's sequence.
  const at::Tensor& places() const { return places_; }
  const at::Tensor& rows() const { return rows_; }

 private:
  std::map<const Mixer*, std::unique_ptr<MixerState>> states_;
  std::vector<std::int64_t> lengths_;
  std::int64_t longest_ = 0;
  std::int64_t passes_ = 0;
  at::Tensor positions_, places_, rows_;
};

}  // namespace tactus::nn
