#include "tactus/checkpoint/manifest.h"

#include <algorithm>
#include <format>
#include <vector>

#include "checkpoint/adapter_files.h"
#include "core/checksum.h"
#include "core/json.h"
#include "core/strings.h"
#include "tactus/core/files.h"

namespace tactus::detail {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FileRecord, size, checksum)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Score, metric, basis, value)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Segment, id, batch, is_final)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Ancestry, segments, folder)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Manifest, run_id, batch, epoch, weights_only, interval_count,
                                   on_interval, milestone, files)

namespace {

// The manifest's own checksum is that of its text with zeros in the checksum's place.
constexpr std::string_view kOwnChecksumKey = R"("manifest_checksum": ")";
constexpr std::string_view kZeros = "0000000000000000";

std::string signed_text(std::string text) {
  const std::size_t key = text.rfind(kOwnChecksumKey);
  if (key == std::string::npos) return "unsigned";
  const std::size_t digits = key + kOwnChecksumKey.size();
  text.replace(digits, kZeros.size(), kZeros);
  return text.replace(digits, kZeros.size(), checksum_of(text));
}

// As sentence-transformers has it: "1_Pooling/config.json".
bool is_in_subfolder(const std::string& name) {
  const std::vector<std::string> steps = split(name, '/');
  return steps.size() == 2 && std::ranges::none_of(steps, [](const std::string& step) {
           return step.empty() || step.starts_with('.');
         });
}

void verify_file(const std::filesystem::path& path, const FileRecord& record) {
  if (!std::filesystem::exists(path)) throw InputError(path.string() + ": the file is missing");
  File file(path, File::Mode::Read);
  if (file.size() != record.size) {
    throw InputError(std::format("{}: it has {} bytes, but {} were written", path.string(),
                                 file.size(), record.size));
  }
  Checksum checksum;
  std::vector<char> buffer(1 << 20);
  while (const std::size_t count = file.read(buffer)) checksum.add({buffer.data(), count});
  if (checksum.hex() != record.checksum) {
    throw InputError(path.string() + ": its contents do not match their checksum");
  }
}

}  // namespace

bool Manifest::is_sharded() const {
  return std::ranges::any_of(
      files, [](const auto& file) { return file.first.starts_with(kShardFilePrefix); });
}

bool counts_as_best(const Manifest& scored, const Manifest& newest) {
  return scored.best && newest.best_by.value_or(scored.best->metric) == scored.best->metric;
}

std::string manifest_text(const Manifest& manifest) {
  nlohmann::json json = manifest;
  json["format"] = manifest.is_sharded() ? kShardedCheckpointFormat : kCheckpointFormat;
  if (manifest.files.contains(kAdapterWeightsFile)) json["format"] = kAdapterCheckpointFormat;
  json["manifest_checksum"] = kZeros;
  if (manifest.best) json["best"] = *manifest.best;
  if (manifest.best_by) json["best_by"] = *manifest.best_by;
  if (!manifest.ancestry.segments.empty()) json["ancestry"] = manifest.ancestry;
  return signed_text(json_text(json));
}

Manifest read_manifest(const std::filesystem::path& checkpoint) {
  const std::filesystem::path path = checkpoint / kManifestFile;
  if (!std::filesystem::exists(path)) throw InputError(path.string() + ": the file is missing");
  return parse_manifest(read_file(path), checkpoint);
}

Manifest parse_manifest(const std::string& text, const std::filesystem::path& checkpoint) {
  const std::filesystem::path path = checkpoint / kManifestFile;
  if (signed_text(text) != text) {
    throw InputError(path.string() + ": its contents do not match their checksum");
  }
  try {
    const nlohmann::json json = parse_json_object(text, path);
    const std::int64_t format = json.at("format");
    if (format > kAdapterCheckpointFormat) {
      throw NewerFormatError(
          std::format("{}: it has checkpoint format {}, and this Tactus reads {} to {}; upgrade",
                      checkpoint.string(), format, kCheckpointFormat, kAdapterCheckpointFormat));
    }
    auto manifest = json.get<Manifest>();
    if (json.contains("best")) manifest.best = json["best"].get<Score>();
    if (json.contains("best_by")) manifest.best_by = json["best_by"].get<std::string>();
    if (json.contains("ancestry")) json["ancestry"].get_to(manifest.ancestry);
    for (const auto& [name, record] : manifest.files) {
      if (name.find('/') == std::string::npos || is_in_subfolder(name)) continue;
      throw InputError(std::format("{}: it lists \"{}\", outside the folder", path.string(), name));
    }
    return manifest;
  } catch (const nlohmann::json::exception& error) {
    throw InputError(std::format("{}: {}", path.string(), error.what()));
  }
}

Manifest verify_checkpoint(const std::filesystem::path& checkpoint) {
  Manifest manifest = read_manifest(checkpoint);
  std::vector<std::string> damage;
  for (const auto& [name, record] : manifest.files) {
    try {
      verify_file(checkpoint / name, record);
    } catch (const InputError& error) {
      damage.emplace_back(error.what());
    }
  }
  if (!damage.empty()) throw InputError(join(damage, "; "));
  return manifest;
}

}  // namespace tactus::detail
