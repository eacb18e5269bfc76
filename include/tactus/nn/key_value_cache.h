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

  /// Forgets all but these sequences, which are int64 on the device. One that is listed several
  /// times becomes several.
  virtual void keep_only(const at::Tensor& sequences) = 0;

  /// Whether any pass may bring any number of tokens to some of the sequences, and begin new ones.
  /// Otherwise the first pass begins all of them, and each later one brings one token to each.
  virtual bool takes_any_pass() const { return false; }
  /// Whether it also keeps each token apart from the others, by the cache's slots or places. A
  /// sequence can then lose its last tokens without the state being told.
  virtual bool can_cut_back() const { return false; }
};

/// The state of each mixer while a model generates. The cache also gives each token a slot, which a
/// state may use as its row in a pool. A copy of a sequence has the same slots as the original, and
/// the slots that no sequence has are used again.
class KeyValueCache {
 public:
  /// The samples of the next pass continue these sequences, where sequences() and the numbers after
  /// it begin new ones. By default, sample i continues sequence i.
  void select(std::vector<std::int64_t> sequences) { selected_ = std::move(sequences); }
  /// Before the layers of a pass over these new tokens.
  void begin_pass(const ops::Sequences& added, c10::Device device);
  /// Forgets all but these sequences. One that is listed several times becomes several.
  void keep_only(const std::vector<std::int64_t>& sequences);
  /// Forgets all but the first tokens of a sequence.
  void cut_back(std::int64_t sequence, std::int64_t length);

  /// The mixer's own, which is made at its first call.
  template <std::derived_from<MixerState> State>
  State& state_of(const Mixer& mixer) {
    std::unique_ptr<MixerState>& state = states_[&mixer];
    if (!state) state = std::make_unique<State>();
    return dynamic_cast<State&>(*state);
  }
  /// What all states so far say.
  bool takes_any_pass() const;
  bool can_cut_back() const;

  bool is_first_pass() const { return passes_ == 1; }
  /// Whether all of this pass's sequences begin in it.
  bool begins_sequences() const { return begins_sequences_; }
  std::int64_t sequences() const { return std::ssize(slots_); }
  /// Of all sequences, in tokens, with those of this pass.
  std::int64_t longest() const;
  /// int64 [tokens of the pass], on the host: each one's place in its whole sequence.
  const at::Tensor& positions() const { return positions_; }
  /// The same on the device, and there too each one's sequence and its slot.
  const at::Tensor& places() const { return places_; }
  const at::Tensor& rows() const { return rows_; }
  const at::Tensor& new_slots() const { return new_slots_; }
  /// int64 [samples of the pass, the most tokens that any of their sequences has], on the device:
  /// the slots of each whole sequence, padded with its last.
  const at::Tensor& slot_table() const { return slot_table_; }
  /// How many slots a pool needs, which is the most that were ever in use at once.
  std::int64_t slot_count() const { return slot_count_; }

 private:
  void check_pass(const std::vector<std::int64_t>& selected, const ops::Sequences& added) const;
  /// From the highest to the lowest.
  std::vector<std::int64_t> free_slots() const;
  at::Tensor table_of(const std::vector<std::int64_t>& selected) const;

  std::map<const Mixer*, std::unique_ptr<MixerState>> states_;
  /// Of each token of each sequence.
  std::vector<std::vector<std::int64_t>> slots_;
  std::int64_t slot_count_ = 0;
  std::vector<std::int64_t> selected_;
  std::int64_t passes_ = 0;
  bool begins_sequences_ = false;
  at::Tensor positions_, places_, rows_, new_slots_, slot_table_;
};

}  // namespace tactus::nn
