#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace tactus::detail {

void mark_as_fetched(const std::filesystem::path& run_dir, const std::string& mirror);
/// The mirror that the folder's newest checkpoints came from, if it has not trained since. Whoever
/// started this process may then have meant to begin another run.
std::optional<std::string> fetched_from(const std::filesystem::path& run_dir);
/// Training goes on in this folder.
void adopt_fetched_run(const std::filesystem::path& run_dir);

}  // namespace tactus::detail
