#pragma once

#include <filesystem>
#include <functional>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "tactus/data/image_dataset.h"

namespace tactus::detail {

/// What is known of one image without decoding it.
struct ImageEntry {
  /// For messages. For an image that is a file of its own, this is its path.
  std::string name;
  /// Its path in a folder or an archive, which shows its split and its class. A table's has none.
  std::string path;
  std::optional<std::string> label;
  /// Why it cannot be used, after its name. That matters only if its split is read.
  std::string problem;
  std::string checksum;
  /// Where its bytes are in the pack.
  std::int64_t offset = 0;
  std::int64_t size = 0;
};

/// What a source holds besides images.
struct SourceNotes {
  /// The classes that a table lists.
  std::vector<std::string> classes;
  /// The names of the files that are no images.
  std::vector<std::string> strays;
};

/// Files that are read together: a tar archive, a table, or images that are files of their own.
struct ImageSource {
  enum class Kind : std::uint8_t { Loose, Tar, Table };
  using Visitor = std::function<void(ImageEntry entry, std::string bytes)>;

  /// By its name, or by its content if that is asked for and the name shows no archive or table.
  static Kind kind_of(const std::filesystem::path& file, bool by_content);

  SourceNotes for_each_image(const ImageDatasetOptions& options, const Visitor& visit) const;

  Kind kind = Kind::Loose;
  std::vector<std::filesystem::path> files;
};

/// Throws an InputError if a link under the folder is named as an image and leads nowhere. A search
/// for files would pass over it.
void refuse_broken_links(const std::filesystem::path& folder);

/// The images of Parquet or Arrow in the hub's layout.
SourceNotes read_image_table(const std::filesystem::path& file, const ImageDatasetOptions& options,
                             const ImageSource::Visitor& visit);

}  // namespace tactus::detail
