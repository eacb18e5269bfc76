#include "interop/export/folder_writing.h"

#include <ATen/core/Tensor.h>
#include <unistd.h>

#include <format>

#include "core/glob.h"
#include "tactus/checkpoint/manifest.h"
#include "tactus/core/errors.h"
#include "tactus/core/files.h"
#include "tactus/weights/safetensors.h"

namespace tactus::detail {
namespace {

namespace fs = std::filesystem;

constexpr const char* kStagingName = ".tactus-partial-";

// What a process that was killed left behind. An empty one may be about to be locked.
void remove_abandoned(const fs::path& folder) {
  for (const fs::path& entry : entries_matching(folder, std::format("{}*", kStagingName).c_str())) {
    std::error_code ignored;
    if (access(entry.c_str(), R_OK | W_OK) != 0 || fs::is_empty(entry, ignored)) continue;
    if (File(entry, File::Mode::Read).try_lock()) fs::remove_all(entry, ignored);
  }
}

void write_files(const fs::path& folder, const ModelFolder& model,
                 std::optional<c10::ScalarType> float_type) {
  for (const auto& [name, contents] : model.files) {
    create_folder((folder / name).parent_path());
    write_file_atomically(folder / name, contents);
  }
  File file(folder / kWeightsFile, File::Mode::Overwrite);
  stream_safetensors(model.weights, std::bind_front(&File::write, &file), float_type);
  file.sync();
  sync_folder(folder);
}

}  // namespace

void check_vacant(const fs::path& folder) {
  remove_abandoned(folder);
  if (!fs::exists(folder) || (fs::is_directory(folder) && fs::is_empty(folder))) return;
  throw InputError(folder.string() + " exists already; name a new or empty folder");
}

void write_model_folder(const fs::path& folder, const ModelFolder& model,
                        std::optional<c10::ScalarType> float_type) {
  fs::path target = fs::weakly_canonical(fs::absolute(folder));
  if (!target.has_filename()) target = target.parent_path();
  // A folder that exists may be a mount point or a shell's, and cannot be replaced.
  const bool exists = fs::exists(target);
  const fs::path home = exists ? target : target.parent_path();
  remove_abandoned(home);
  const fs::path staging = home / std::format("{}{}", kStagingName, getpid());
  create_folder(staging);
  try {
    File in_use(staging, File::Mode::Read);
    in_use.lock();
    write_files(staging, model, float_type);
    if (exists) {
      for (const fs::path& entry : entries_matching(staging, "*")) {
        if (entry.filename() != kWeightsFile) move_path(entry, target / entry.filename());
      }
      move_path(staging / kWeightsFile, target / kWeightsFile);
      fs::remove(staging);
    } else {
      move_path(staging, target);
    }
  } catch (...) {
    std::error_code ignored;
    fs::remove_all(staging, ignored);
    throw;
  }
  sync_folder(home);
}

}  // namespace tactus::detail
