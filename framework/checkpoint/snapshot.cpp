#include "checkpoint/snapshot.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "core/checksum.h"
#include "tactus/core/files.h"
#include "tactus/weights/safetensors.h"

namespace tactus::detail {
namespace {

bool all_finite(const at::Tensor& tensor) {
  if (tensor.scalar_type() != at::kFloat) return tensor.isfinite().all().item<bool>();
  // A plain loop, because ATen would start a second team of threads beside the training's.
  return std::ranges::all_of(std::span(tensor.const_data_ptr<float>(), tensor.numel()),
                             [](float value) { return std::isfinite(value); });
}

class RecordedFile {
 public:
  explicit RecordedFile(const std::filesystem::path& path) : file_(path, File::Mode::Overwrite) {}

  RecordedFile& write(std::string_view bytes) {
    file_.write(bytes);
    checksum_.add(bytes);
    return *this;
  }

  FileRecord finish() {
    file_.sync();
    return {file_.size(), checksum_.hex()};
  }

 private:
  File file_;
  Checksum checksum_;
};

}  // namespace

FileRecords write_snapshot_files(const Snapshot& snapshot, const std::filesystem::path& folder) {
  for (const auto& [name, tensor] : snapshot.finite) {
    if (!all_finite(tensor)) throw Error(name + " is not finite; the run has diverged");
  }
  FileRecords records;
  for (const auto& [name, tensors] : snapshot.tensor_files) {
    RecordedFile file(folder / name);
    stream_safetensors(tensors, [&](std::string_view bytes) { file.write(bytes); });
    records[name] = file.finish();
  }
  for (const auto& [name, contents] : snapshot.files) {
    const std::filesystem::path parent = (folder / name).parent_path();
    const bool is_nested = name.find('/') != std::string::npos;
    if (is_nested) create_folder(parent);
    records[name] = RecordedFile(folder / name).write(contents).finish();
    if (is_nested) sync_folder(parent);
  }
  return records;
}

void write_snapshot(const Snapshot& snapshot, Manifest manifest,
                    const std::filesystem::path& folder) {
  manifest.ancestry = snapshot.ancestry;
  manifest.files = write_snapshot_files(snapshot, folder);
  if (snapshot.collect_parts) manifest.files.merge(snapshot.collect_parts(folder));
  RecordedFile(folder / kManifestFile).write(manifest_text(manifest)).finish();
  sync_folder(folder);
}

}  // namespace tactus::detail
