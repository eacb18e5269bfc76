#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>

#include "tactus/data/batch.h"

namespace tactus::tasks {

/// What DPO compares the model with: the log-probabilities that its starting weights gave. A pair
/// is known by its tokens, so its place in the data, the batches and the processes do not matter.
class Reference {
 public:
  /// Its name in a checkpoint.
  static constexpr const char* kFile = "reference_log_probs.bin";

  enum class Source : std::uint8_t {
    Model,  ///< training has not begun, so the model is its own reference
    Base,   ///< the model with its adapter off, which can score any pair
    Table,  ///< only the pairs that are known
  };
  using Key = std::uint64_t;
  /// Of the chosen and the rejected answer.
  using LogProbs = std::array<float, 2>;

  static Key key_of(const Batch& pairs, std::int64_t sample);
  /// `origin` begins the message of an InputError.
  static Reference parse(std::string_view bytes, const std::string& origin);
  std::string serialized() const;

  /// [2 × samples] on the host, if every pair is known.
  std::optional<at::Tensor> find(const Batch& pairs) const;

  Source source = Source::Model;
  /// The checksum of `model.from`, if the starting weights were those.
  std::string pretrained;
  std::map<Key, LogProbs> known;
};

}  // namespace tactus::tasks
