#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "tactus/core/errors.h"

namespace tactus::detail {

/// The version of the checkpoint format that this build writes; docs/checkpoint-format.md.
inline constexpr std::int64_t kCheckpointFormat = 1;

inline constexpr const char* kManifestFile = "manifest.json";
inline constexpr const char* kStateFile = "state.json";
inline constexpr const char* kWeightsFile = "model.safetensors";
inline constexpr const char* kOptimizerFile = "optimizer.safetensors";
inline constexpr const char* kStateTensorsFile = "state.safetensors";
inline constexpr const char* kRecipeFile = "recipe.toml";

struct FileRecord {
  std::int64_t size = 0;
  std::string checksum;
};

struct Score {
  std::string metric;  ///< "evaluator/metric"
  double value = 0;
};

/// What a checkpoint is and holds. A saver's own state lives here too, so that what it keeps
/// always agrees with what is on the disk.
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
  std::map<std::string, FileRecord> files;
};

/// The checkpoint is sound, but only a later version can read it.
class NewerFormatError : public InputError {
 public:
  using InputError::InputError;
};

/// The text of manifest.json, which carries its own checksum.
std::string manifest_text(const Manifest& manifest);
/// Throws InputError if the manifest is absent or any byte of it has changed.
Manifest read_manifest(const std::filesystem::path& checkpoint);
/// Reads every file, and throws an InputError that names each one that is not as it was written.
Manifest verify_checkpoint(const std::filesystem::path& checkpoint);

}  // namespace tactus::detail
