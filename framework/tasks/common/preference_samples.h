#pragma once

#include <array>

#include "tactus/data/batch.h"
#include "tactus/tasks/sample_builder.h"

// A preference is one sample: the prompt with the chosen answer, and then the prompt with the
// rejected one. So neither a microbatch nor a process ever gets half of a pair. The answers have
// their own ids as "labels".
namespace tactus::tasks {

/// For each sample, the tokens in its two sides.
inline constexpr const char* kSideLengths = "side_lengths";
/// For each sample, by how much the chosen side should win.
inline constexpr const char* kMargins = "margins";
/// For each sample, 1 if its strings were joined with no chat template.
inline constexpr const char* kIsPlainText = "is_plain_text";

/// What of a side a task scores.
enum class ScoredPart : std::uint8_t { Answer, Whole };

std::shared_ptr<const SampleBuilder> preference_samples(ScoredPart scored);

inline bool has_pairs(const Batch& batch) { return batch.per_sample.contains(kSideLengths); }
/// The same tokens, with each pair as two samples: the chosen side and then the rejected one.
Batch sides_of(const Batch& pairs);
/// Given a value for each side, those of the chosen and of the rejected ones.
std::array<at::Tensor, 2> by_side(const at::Tensor& values);

}  // namespace tactus::tasks
