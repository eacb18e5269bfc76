#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "checkpoint/foreign_checkpoint.h"
#include "tactus/pretrained/whole_weights.h"
#include "train/engine/run_context.h"
#include "train/saving/run_mirror.h"

namespace tactus::detail {

/// What the engine leaves to tactus::tactus, since it takes heavy libraries.
class Interop {
 public:
  virtual ~Interop() = default;

  /// The copy on the disk of a checkpoint or a run in a bucket.
  virtual std::filesystem::path download(const std::filesystem::path& address) const = 0;
  /// Whether it is other than a checkpoint or run folder of Tactus, and can be opened.
  virtual bool is_foreign(const std::filesystem::path& path) const = 0;
  /// An adapter opens as its base, merged with it.
  virtual std::unique_ptr<ForeignCheckpoint> open(const std::filesystem::path& path,
                                                  const WholeWeights& whole) const = 0;

  /// Fills `run.dir` from `run.remote`, or with `check_only` sees whether it could.
  virtual void fetch(const RunOptions& run, const Time& max_duration, ProcessGroup& group,
                     bool check_only) const = 0;
  virtual std::unique_ptr<RunMirror> mirror(RunContext& run) const = 0;
};

/// Loads libtactus.so, unless the program has it already. If that fails, an InputError says that
/// `user` needs it.
const Interop& interop(const std::string& user);

/// How that library hands over its Interop.
extern "C" const Interop* tactus_interop();

}  // namespace tactus::detail
