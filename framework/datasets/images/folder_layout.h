#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

// What the paths of images, or of the archives that hold them, say of splits and classes.
namespace tactus::detail {

/// Each path's name just below the folders that all have in common, such as "train" or "cat". For
/// a file that lies there itself it is empty.
class FolderLayout {
 public:
  explicit FolderLayout(const std::vector<std::filesystem::path>& paths);

  const std::vector<std::string>& folders() const { return folders_; }
  /// The folders that all have in common.
  const std::filesystem::path& root() const { return root_; }

 private:
  std::filesystem::path root_;
  std::vector<std::string> folders_;
};

/// Picks one split, where the data has several.
class SplitChooser {
 public:
  /// Without `wanted` it takes the split for training, or with `is_scored` that for validation.
  SplitChooser(std::optional<std::string> wanted, bool is_scored, std::string source)
      : wanted_(std::move(wanted)), is_scored_(is_scored), source_(std::move(source)) {}

  /// Which of the paths to keep. An archive's or a table's split may begin its name, as in
  /// "train-00000-of-00002.parquet".
  std::vector<bool> choose(const std::vector<std::filesystem::path>& paths, bool are_archives);
  /// An InputError if the wanted split was never met.
  void finish() const;

 private:
  std::string usual_among(const std::vector<std::string>& names) const;

  std::optional<std::string> wanted_;
  bool is_scored_;
  std::string source_;
  bool has_chosen_ = false;
  /// The names that might have been meant.
  std::vector<std::string> seen_;
};

}  // namespace tactus::detail
