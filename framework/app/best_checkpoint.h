#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace tactus::detail {

/// Such as "run/checkpoints/checkpoint-8 (eval/loss 0.1234)". Empty if the run keeps no best.
std::optional<std::string> describe_best(const std::filesystem::path& run);

/// For a command that is about to take a run's newest checkpoint. `remedy` says how to get the
/// best.
void warn_if_newest_is_not_best(const std::filesystem::path& run,
                                std::string_view remedy = "--checkpoint best takes that");

}  // namespace tactus::detail
