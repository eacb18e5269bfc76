#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "tactus/core/maps.h"
#include "tactus/core/random.h"
#include "tactus/data/sample_origin.h"

namespace tactus {

/// Samples without padding: their tokens lie end to end, and `offsets` says where each begins.
struct Batch {
  /// Tensors with one row for each token, such as "input_ids".
  TensorMap per_token;
  /// Tensors with one row for each sample.
  TensorMap per_sample;
  /// Sample i has tokens offsets[i] to offsets[i + 1]. Empty for data that has no tokens.
  std::vector<std::int64_t> offsets;
  /// Each sample's own randomness, set by the loader: new in every epoch, and the same whatever
  /// batch the sample is in.
  std::vector<RandomKey> keys;
  /// Set by the loader if an algorithm schedules it; see BatchShape.
  std::optional<double> mask_probability;
  /// Set if the tensors have been moved to a GPU.
  std::shared_ptr<const Batch> host_copy;
  /// One for each sample, or none if the dataset does not read files.
  std::vector<SampleOrigin> origins;
  /// Each sample's JSON for its metrics, such as a question's answers, or none.
  std::vector<std::string> details;
  /// If several optimizers take turns, the name of the one that this batch trains.
  std::string turn;
  /// Each sample's index in its Dataset, set by the loader.
  std::vector<std::int64_t> indices;

  /// By its keys, or in a batch that was built by hand by its offsets or its tensors.
  std::int64_t samples() const;
  std::int64_t tokens() const { return offsets.empty() ? 0 : offsets.back(); }

  /// The same batch in the host's memory. Reading this does not make the host wait for a GPU.
  const Batch& on_host() const { return host_copy ? *host_copy : *this; }
  /// A tensor of either kind. A missing one is an Error that lists those present.
  const at::Tensor& at(std::string_view name) const;
  /// A sample's "input_ids", for Tokenizer::decode().
  std::vector<std::int32_t> ids_of(std::int64_t sample) const;
  /// Samples `begin` to `end`, sharing this batch's memory.
  Batch slice(std::int64_t begin, std::int64_t end) const;
  /// A sample's key. In a batch that has none, it depends only on the sample's place.
  RandomKey key(std::int64_t sample) const {
    return keys.empty() ? RandomKey(0)[sample] : keys.at(sample);
  }
  /// A key for each token, from its sample's key and its position. Give each use its own `stream`.
  std::vector<RandomKey> token_keys(std::uint64_t stream) const;
};

namespace detail {

/// Throws unless the offsets and each tensor's rows fit the samples. `maker` is for the message.
void check_layout(const Batch& batch, std::string_view maker);

}  // namespace detail
}  // namespace tactus
