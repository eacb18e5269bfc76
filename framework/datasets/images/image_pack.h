#pragma once

#include <memory>

#include "core/mapped_file.h"
#include "datasets/images/image_source.h"

namespace tactus::detail {

/// A source's images in any order. Each is decoded once, to find the damaged ones, and what that
/// shows is kept in the cache. So are the bytes of those that are no files of their own.
class ImagePack {
 public:
  ImagePack(const ImageSource& source, const ImageDatasetOptions& options);

  const std::vector<ImageEntry>& entries() const { return entries_; }
  const SourceNotes& notes() const { return notes_; }
  /// An InputError if they are no longer those that were checked.
  std::string bytes_of(const ImageEntry& entry) const;

 private:
  void scan(const ImageSource& source, const ImageDatasetOptions& options, File* out);
  void write_index(const std::string& stamp, File& out) const;
  bool try_open(const std::string& stamp);

  bool is_loose_;
  std::filesystem::path path_;
  std::unique_ptr<const MappedFile> file_;
  std::vector<ImageEntry> entries_;
  SourceNotes notes_;
};

}  // namespace tactus::detail
