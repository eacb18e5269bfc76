#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace tactus::detail {

/// The lowest memory limit, in bytes, of this process's control group and of those above it. Slurm
/// and systemd set theirs on a group in between.
std::optional<std::int64_t> control_group_memory(
    const std::filesystem::path& membership = "/proc/self/cgroup",
    const std::filesystem::path& mount = "/sys/fs/cgroup");

}  // namespace tactus::detail
