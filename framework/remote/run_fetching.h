#pragma once

#include <filesystem>
#include <optional>

#include "remote/remote_run.h"

namespace tactus::detail {

/// What a run folder's mirror holds. An InputError if that is another run or another branch of it,
/// or if the Storage fails and the folder has no checkpoint, since the run would start afresh. With
/// a checkpoint, a failure is a warning, and nothing is returned.
std::optional<RemoteRun> look_at_mirror(const std::filesystem::path& run_dir, Storage& storage);

/// Fills a folder from its mirror, if that is further on. The folder must be locked. Damaged
/// checkpoints are passed over; if all are, it throws an InputError. The Storage is only read.
void fetch_run(const std::filesystem::path& run_dir, const RemoteRun& remote, Storage& storage);

}  // namespace tactus::detail
