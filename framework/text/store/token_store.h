#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>

#include "core/checksum.h"
#include "core/mapped_file.h"
#include "tactus/core/files.h"
#include "tactus/data/sample.h"
#include "tactus/data/sample_origin.h"

namespace tactus::detail {

/// Samples in a file that is mapped and not read, so it may be larger than memory. The file has
/// each sample's ids, tags and details, then an entry for each sample, then JSON and the JSON's
/// length.
class TokenStore {
 public:
  /// An InputError if it is damaged. Only a file of up to 256 MiB is checked whole.
  explicit TokenStore(std::filesystem::path path);

  std::int64_t size() const { return std::ssize(entries_); }
  std::int64_t tokens_in(std::int64_t index) const { return entries_[index].length; }
  /// How many earlier samples were cut from the same row.
  std::int64_t piece_of(std::int64_t index) const { return entries_[index].piece; }
  SampleView at(std::int64_t index) const;
  SampleOrigin origin(std::int64_t index) const;
  /// What its writer finished with, "fingerprint" and "has_pieces".
  const nlohmann::json& notes() const { return notes_; }
  void check_whole() const { file_.check_whole(); }
  [[noreturn]] void fail_damaged() const;

  struct Entry {
    /// In numbers of 32 bits from the start of the file.
    std::int64_t offset;
    std::int32_t length;
    /// Negative for a sample with tags.
    std::int32_t second;
    double label;
    /// Its place among the notes' "files".
    std::int32_t file;
    std::int32_t details_bytes;
    std::int64_t line;
    std::int64_t piece;
  };

 private:
  std::filesystem::path path_;
  MappedFile file_;
  nlohmann::json notes_;
  std::span<const std::int32_t> numbers_;
  std::span<const Entry> entries_;
  std::vector<std::shared_ptr<const std::string>> files_;
};

/// Holds next to nothing in memory.
class TokenStoreWriter {
 public:
  explicit TokenStoreWriter(const std::filesystem::path& path);
  TokenStoreWriter(const TokenStoreWriter&) = delete;
  TokenStoreWriter& operator=(const TokenStoreWriter&) = delete;
  ~TokenStoreWriter();

  /// The origin's `row` is not used. A row's pieces must come in order.
  void add(const SampleView& sample, const SampleOrigin& origin);
  std::int64_t size() const { return samples_; }
  const std::filesystem::path& path() const { return file_.path(); }
  void finish(nlohmann::json notes);

 private:
  void flush();

  File file_;
  File entry_file_;
  std::string waiting_numbers_;
  std::string waiting_entries_;
  std::vector<std::string> files_;
  std::int64_t numbers_ = 0;
  std::int64_t samples_ = 0;
  bool has_pieces_ = false;
  Checksum fingerprint_;
  Checksum checksum_;
};

/// Checkpoints hold such fingerprints, so for samples of ids alone this cannot change.
void add_to_fingerprint(const SampleView& sample, Checksum& checksum);

}  // namespace tactus::detail
