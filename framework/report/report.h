#pragma once

#include <filesystem>
#include <vector>

namespace tactus::detail {

/// Writes one HTML page, which needs nothing else, with the runs' curves overlaid. It only reads
/// the run folders, so they may be in use.
void write_report(const std::vector<std::filesystem::path>& runs,
                  const std::filesystem::path& page);

}  // namespace tactus::detail
