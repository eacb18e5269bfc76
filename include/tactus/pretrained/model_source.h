#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "tactus/config/option_types.h"

namespace tactus::detail {

/// What `model.from` names: something on the disk or in a bucket, or else a model on the Hugging
/// Face hub.
class ModelSource {
 public:
  enum class Need : std::uint8_t { Description, Weights };

  ModelSource() = default;
  ModelSource(std::filesystem::path path) : path_(std::move(path)) {}
  /// A relative path is looked for in `folder`.
  static ModelSource parse(const std::string& text, const std::filesystem::path& folder = {});

  bool empty() const { return path_.empty() && hub_name_.empty(); }
  bool is_on_hub() const { return !hub_name_.empty(); }
  bool is_in_bucket() const;
  /// Whether it can be had without a download.
  bool is_at_hand() const;
  std::string to_string() const { return is_on_hub() ? hub_name_ : path_.string(); }

  /// Its place on the disk, after any download. A process asks the hub about a model only once.
  std::filesystem::path locate(Need need) const;
  /// Another file of its folder, after any download.
  std::optional<std::filesystem::path> find(const std::string& file) const;

 private:
  std::filesystem::path path_;
  std::string hub_name_;
};

/// The path itself, or for a model in a bucket its copy, after any download.
inline std::filesystem::path on_disk(const std::filesystem::path& path) {
  return ModelSource(path).locate(ModelSource::Need::Weights);
}

TACTUS_DECLARE_OPTION_TYPE(ModelSource);

}  // namespace tactus::detail
