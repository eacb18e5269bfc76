#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tactus/core/errors.h"

namespace tactus::detail {

/// The formats of a whole model, in whole files or in shards; docs/reference/checkpoint-format.md.
inline constexpr std::int64_t kCheckpointFormat = 1;
inline constexpr std::int64_t kShardedCheckpointFormat = 2;

inline constexpr const char* kManifestFile = "manifest.json";
inline constexpr const char* kStateFile = "state.json";
inline constexpr const char* kWeightsFile = "model.safetensors";
inline constexpr const char* kOptimizerFile = "optimizer.safetensors";
inline constexpr const char* kStateTensorsFile = "state.safetensors";
inline constexpr const char* kRecipeFile = "recipe.toml";
/// How the name of each process's file of shards begins.
inline constexpr const char* kShardFilePrefix = "shards-";

struct FileRecord {
  std::int64_t size = 0;
  std::string checksum;
};

using FileRecords = std::map<std::string, FileRecord>;

struct Score {
  std::string metric;  ///< "evaluator/metric"
  /// The direction and the data's fingerprint. Scores compare only if these agree too.
  std::string basis;
  double value = 0;

  bool compares_with(const Score& other) const {
    return metric == other.metric && basis == other.basis;
  }
};

/// The training from one start, resume or rollback until the next.
struct Segment {
  /// Random, so that two copies of a run part ways even under one recipe and seed.
  std::string id;
  /// The last of its batches that the history includes.
  std::int64_t batch = 0;
  /// The run finished at that batch, and was extended in another folder.
  bool is_final = false;
};

/// Where a checkpoint comes from. It is empty in those of the first releases.
struct Ancestry {
  /// The last is the one that saved it.
  std::vector<Segment> segments;
  /// Tells the folder that it was saved in from copies of that folder.
  std::string folder;
};

/// What a checkpoint is and holds. It also says why its saver keeps it, so that pruning needs
/// nothing but the disk.
struct Manifest {
  std::string run_id;
  std::int64_t batch = 0;
  std::int64_t epoch = 0;
  bool weights_only = false;
  /// How often the saver's interval has fired, and whether it did for this checkpoint.
  std::int64_t interval_count = 0;
  bool on_interval = false;
  bool milestone = false;
  /// Set if no earlier evaluation of the run was as good.
  std::optional<Score> best;
  /// The Score::metric by which the run chose its model at this point, or "" if by none. Unset if
  /// the checkpoint does not say.
  std::optional<std::string> best_by;
  FileRecords files;
  Ancestry ancestry;

  bool is_sharded() const;
};

/// Whether `scored` is a best by the measure that its run went by when it saved `newest`. Of
/// several such checkpoints the latest is the best, since each beat all before it.
bool counts_as_best(const Manifest& scored, const Manifest& newest);

/// The checkpoint is sound, but only a later version can read it.
class NewerFormatError : public InputError {
 public:
  using InputError::InputError;
};

/// The text of manifest.json, which carries its own checksum.
std::string manifest_text(const Manifest& manifest);
/// Throws InputError if the manifest is absent or any byte of it has changed.
Manifest read_manifest(const std::filesystem::path& checkpoint);
/// The same from its text. `checkpoint` is for messages.
Manifest parse_manifest(const std::string& text, const std::filesystem::path& checkpoint);
/// Reads every file, and throws an InputError that names each one that is not as it was written.
Manifest verify_checkpoint(const std::filesystem::path& checkpoint);

}  // namespace tactus::detail
