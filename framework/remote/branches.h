#pragma once

#include <filesystem>

#include "remote/remote_run.h"

// Where the histories of a run folder and of its mirror part.
namespace tactus::detail {

/// Throws an InputError unless one history includes the other, apart from what the folder has gone
/// back on.
void check_one_history(const LocalRun& local, const RemoteRun& remote, Storage& storage);

/// Whether the mirror has a whole checkpoint that comes after those of the folder.
bool is_further_on(const RemoteRun& remote, const LocalRun& local);

/// Copies a checkpoint, within the Storage, to a name that Tactus never picks or deletes. A damaged
/// one is not worth it. The files pass through `run_dir`.
void keep_set_aside(const RemoteCheckpoint& checkpoint, Storage& storage,
                    const std::filesystem::path& run_dir);

}  // namespace tactus::detail
