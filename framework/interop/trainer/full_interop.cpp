#include "interop/import/source.h"
#include "interop/trainer/storage_mirror.h"
#include "train/saving/interop.h"

namespace tactus::detail {
namespace {

class FullInterop final : public Interop {
  std::filesystem::path download(const std::filesystem::path& address) const override {
    return on_disk(address);
  }

  bool is_foreign(const std::filesystem::path& path) const override {
    return detail::is_foreign(path);
  }

  std::unique_ptr<ForeignCheckpoint> open(const std::filesystem::path& path,
                                          const WholeWeights& whole) const override {
    return open_source(path, whole);
  }

  void fetch(const RunOptions& run, const Time& max_duration, ProcessGroup& group,
             bool check_only) const override {
    fetch_from_remote(run, max_duration, group, check_only);
  }

  std::unique_ptr<RunMirror> mirror(RunContext& run) const override {
    return std::make_unique<StorageMirror>(run);
  }
};

}  // namespace

const Interop* tactus_interop() {
  static const FullInterop instance;
  return &instance;
}

}  // namespace tactus::detail
