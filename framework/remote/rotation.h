#pragma once

#include <string>
#include <vector>

#include "remote/remote_run.h"

// What belongs where in a run's mirror, and what may go. Nothing here touches the Storage.
namespace tactus::detail {

/// Its name, unless files that the run did not write are there.
std::string final_folder_of(const CheckpointVersion& version, const RemoteRun& remote);
/// Whether this version is whole in that folder.
bool has_arrived(const CheckpointVersion& version, const RemoteRun& remote);

/// The folders of the history that the run has gone back on, once what it went back to is there.
std::vector<std::string> abandoned_folders(const LocalRun& local, const RemoteRun& remote);
/// Those of checkpoints that the savers have deleted and that have been replaced, and leftovers.
std::vector<std::string> obsolete_folders(const LocalRun& local, const RemoteRun& remote);

}  // namespace tactus::detail
