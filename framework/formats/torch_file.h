#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <span>

#include <set>

#include "core/mapped_file.h"
#include "formats/pickle.h"
#include "formats/zip_archive.h"
#include "weights/tensor_layout.h"

namespace tactus::detail {

/// Where a tensor's elements lie in one of a file's storages. All of them are inside it.
struct TensorView {
  TensorLayout layout;
  std::vector<std::int64_t> strides;
  /// In elements.
  std::int64_t offset = 0;
  std::string_view storage;
  std::int64_t storage_bytes = 0;
};

/// A file from torch.save, as a zip or in the format before PyTorch 1.6. Opening it reads the
/// pickle and no tensor.
class TorchFile {
 public:
  /// What a file's tensors may add up to, against its size: sharing and compression allow any.
  static constexpr std::int64_t kMostExpansion = 64;

  explicit TorchFile(std::filesystem::path path);

  const std::filesystem::path& path() const { return path_; }
  const Pickled& root() const { return pickle_->root(); }

  /// Also a Parameter, or another subclass.
  static bool is_tensor(const Pickled& value);
  /// Counts the tensor against kMostExpansion. `name` is for messages.
  TensorView view_of(const Pickled& tensor, std::string_view name);
  void read_storage(std::string_view storage, std::span<char> out) const;
  /// Whether read_part() can serve it: it is in a zip, and not compressed.
  bool is_seekable(std::string_view storage) const;
  /// From `offset` bytes into it, without comparing its checksum.
  void read_part(std::string_view storage, std::int64_t offset, std::span<char> out) const;
  /// Compares its checksum, once.
  void verify(std::string_view storage);

  [[noreturn]] void fail(std::string_view cause) const;

 private:
  struct Extent {
    std::int64_t offset;
    std::int64_t size;
  };

  void open_zip();
  void open_legacy();
  std::string member_of(std::string_view storage) const;
  std::int64_t stored_bytes(std::string_view storage) const;
  void charge(std::int64_t bytes);

  std::filesystem::path path_;
  MappedFile mapped_;
  std::optional<ZipArchive> zip_;
  std::string zip_folder_;
  std::string zipped_pickle_;
  std::map<std::string_view, Extent> legacy_storages_;
  std::set<std::string_view> charged_storages_;
  std::set<std::string_view> verified_storages_;
  std::unique_ptr<Pickle> pickle_;
  std::int64_t allowance_;
};

}  // namespace tactus::detail
