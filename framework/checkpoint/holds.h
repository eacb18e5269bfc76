#pragma once

#include <filesystem>
#include <string>
#include <vector>

// A hold keeps a checkpoint from rotation, for a run whose adapter needs it as its base.
namespace tactus::detail {

/// Holds the checkpoint for that run. Where its folder cannot be written, the run gets a spare
/// copy.
void hold_base(const std::filesystem::path& checkpoint, const std::filesystem::path& run_dir,
               const std::string& run_id);

void copy_as_spare(const std::filesystem::path& checkpoint, const std::filesystem::path& run_dir);

/// The run folders that hold a checkpoint, where they last trained.
std::vector<std::string> holders_of(const std::filesystem::path& checkpoint);

/// Where the run of this adapter has its spare copy, if it has one.
std::filesystem::path spare_base_of(const std::filesystem::path& adapter);

}  // namespace tactus::detail
