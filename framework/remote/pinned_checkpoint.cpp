#include "remote/pinned_checkpoint.h"

#include <memory>

#include "core/checksum.h"
#include "tactus/core/files.h"

namespace tactus::detail {
namespace {

namespace fs = std::filesystem;

// In the saver's folder, which may be on another disk than the run's.
fs::path links_folder(const fs::path& run_dir, const CheckpointVersion& version) {
  return run_dir / version.saver() / (".sending-" + version.manifest.run_id);
}

class CheckedReader {
 public:
  CheckedReader(const fs::path& path, std::string name, FileRecord record)
      : file_(path, File::Mode::Read), name_(std::move(name)), record_(std::move(record)) {}

  std::size_t read(std::span<char> buffer) {
    const std::size_t count = file_.read(buffer);
    checksum_.add({buffer.data(), count});
    done_ += static_cast<std::int64_t>(count);
    if ((count == 0 || done_ >= record_.size) && checksum_.hex() != record_.checksum) {
      throw UnsoundCheckpoint(name_ + ": its contents do not match their checksum");
    }
    return count;
  }

 private:
  File file_;
  std::string name_;
  FileRecord record_;
  Checksum checksum_;
  std::int64_t done_ = 0;
};

}  // namespace

PinnedCheckpoint::PinnedCheckpoint(const fs::path& run_dir, const CheckpointVersion& version)
    : version_(version), original_(run_dir / version.name), links_(links_folder(run_dir, version)) {
  // Where the file system has no hard links, the originals serve.
  std::error_code unlinked;
  fs::remove_all(links_, unlinked);
  fs::create_directory(links_, unlinked);
  for (const auto& [file, record] : version.manifest.files) {
    fs::create_directory((links_ / file).parent_path(), unlinked);
    fs::create_hard_link(original_ / file, links_ / file, unlinked);
  }
}

PinnedCheckpoint::~PinnedCheckpoint() {
  std::error_code ignored;
  std::filesystem::remove_all(links_, ignored);
}

void PinnedCheckpoint::remove_leftovers(const LocalRun& run) {
  std::error_code ignored;
  for (const CheckpointVersion& each : run.checkpoints) {
    fs::remove_all(links_folder(run.dir, each), ignored);
  }
}

Storage::Producer PinnedCheckpoint::open(const std::string& file) const {
  const fs::path original = original_ / file;
  try {
    const auto reader =
        std::make_shared<CheckedReader>(fs::exists(links_ / file) ? links_ / file : original,
                                        original, version_.manifest.files.at(file));
    return [reader](std::span<char> buffer) { return reader->read(buffer); };
  } catch (const InputError&) {
    if (fs::exists(original)) throw;
    throw UnsoundCheckpoint(original.string() + ": the file is missing");
  }
}

}  // namespace tactus::detail
