#pragma once

#include <filesystem>
#include <set>
#include <string>

// Which files in a run folder, outside its checkpoints, the run wrote. A user may keep others
// there.
namespace tactus::detail {

/// Names, one on each line, those that do not have one of Tactus's own names.
inline constexpr const char* kOutputsFile = ".outputs";

inline constexpr const char* kLoggedImagesFolder = "logged_images";

class RunOutputs {
 public:
  explicit RunOutputs(const std::filesystem::path& run_dir);

  /// `name` is relative to the run folder.
  bool contains(const std::string& name) const;

 private:
  std::set<std::string> recorded_;
};

/// Records a file as the run's, if it is in the run folder. A failure is a warning.
void record_output(const std::filesystem::path& run_dir, const std::filesystem::path& file);

}  // namespace tactus::detail
