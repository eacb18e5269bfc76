#pragma once

#include <torch/nn/module.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "tactus/data/batch.h"
#include "tactus/ops/dropout.h"
#include "tactus/ops/rotary.h"
#include "tactus/ops/sequences.h"
#include "tactus/ops/shared_prefixes.h"

namespace tactus::nn {

class KeyValueCache;

/// The uses of a sample's randomness, for Batch::token_keys().
inline constexpr std::uint64_t kMaskingStream = 0;
inline constexpr std::uint64_t kDropoutStream = 1;
inline constexpr std::uint64_t kHeadStream = 2;
inline constexpr std::uint64_t kGraphStream = 3;

/// Is shown the activations of a pass, by name. It may be empty.
using Observer = std::function<void(const std::string& name, const at::Tensor& activation)>;

/// A batch's "pixel_values". An InputError unless they are [samples, 3, height, width].
const at::Tensor& pixels_of(const Batch& batch);

/// What the layers of one forward pass share: where its sequences lie, and the randomness of its
/// tokens. A copy draws the same dropout again, and may outlive the batch.
class Pass {
 public:
  explicit Pass(const Batch& batch, Observer observer = {});
  /// For a stem that makes other tokens than the batch has, which begin at these offsets.
  Pass(const Batch& batch, const std::vector<std::int64_t>& offsets, Observer observer);
  /// For a batch that has only the rows of `prefixes`.
  Pass(const Batch& batch, std::shared_ptr<const ops::SharedPrefixes> prefixes, Observer observer);
  /// For tokens that continue the sequences in a cache.
  Pass(const Batch& batch, KeyValueCache& cache);
  /// For a CUDA graph whose input is x.
  Pass(const ops::Sequences& sequences, const ops::DropoutSites& dropouts, const at::Tensor& x);

  const ops::Sequences& sequences() const { return tokens_->sequences; }
  /// Null unless the sequences share their beginnings. Each tensor then has only the rows of this.
  const ops::SharedPrefixes* prefixes() const { return prefixes_.get(); }
  const ops::DropoutSites& dropouts() const { return tokens_->dropouts; }
  /// int64 [tokens], on the host: each token's place in its sequence.
  at::Tensor positions() const;
  /// It is made once for all the layers that ask for the same.
  at::Tensor rotary_table(std::int64_t head_width, double theta,
                          const ops::RotaryScaling& scaling = {}) const;
  /// Null unless the model is generating.
  KeyValueCache* cache() const { return cache_; }

  /// It drops nothing while `module` is in eval mode. Each call is a new site even so, and thus one
  /// module's mode changes no other's dropout.
  ops::Dropout next_dropout(const torch::nn::Module& module, double rate) {
    return tokens_->dropouts.at(module.is_training() ? rate : 0, site_++);
  }
  std::uint64_t dropouts_drawn() const { return site_; }
  void skip_dropouts(std::uint64_t count) { site_ += count; }
  /// From here on there are only the tokens at these positions, which no longer form sequences.
  void keep_only(const at::Tensor& positions_on_host);

  /// Returns the activation. The observer gets a copy, since that memory may be freed early.
  at::Tensor observe(const std::string& name, at::Tensor activation) const;
  bool is_observed() const { return observer_ != nullptr; }
  void stop_observing() { observer_ = nullptr; }

 private:
  struct RotaryTable {
    double theta;
    ops::RotaryScaling scaling;
    at::Tensor values;
  };
  struct Tokens {
    ops::Sequences sequences;
    ops::DropoutSites dropouts;
    mutable std::vector<RotaryTable> rotary_tables;
  };

  /// positions(), also where the host does not know them.
  at::Tensor positions_on_device() const;

  c10::Device device_;
  std::int64_t tokens_in_graph_ = 0;
  std::shared_ptr<const Tokens> tokens_;
  std::shared_ptr<const ops::SharedPrefixes> prefixes_;
  Observer observer_;
  KeyValueCache* cache_ = nullptr;
  std::uint64_t site_ = 0;
};

}  // namespace tactus::nn
