#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "tactus/core/files.h"
#include "tactus/train/logger.h"

namespace tactus::detail {

/// A logger that appends a line to a file of the run for each record. A run that resumes drops the
/// lines written after its checkpoint, so every step ends up there once.
class LineLogger : public Logger {
 public:
  void record(const Record& record, const State& state) final;
  void save_state(SavedState& saved) const final;
  void load_state(const SavedState& saved) final;
  void close() final { file_.reset(); }

 protected:
  explicit LineLogger(std::string file_name) : file_name_(std::move(file_name)) {}

  const std::filesystem::path& path() const { return path_; }
  /// Replaces the file's contents, atomically.
  void rewrite(std::string_view contents);

  /// The record's line without its ending, or nothing to leave it out.
  virtual std::optional<std::string> line_for(const Record& record, const State& state) = 0;
  /// The batch count in a line of the file, or -1 if it has none.
  virtual std::int64_t batch_in(const std::string& line) const = 0;
  /// Called before the file is opened and cut back.
  virtual void inspect_file() {}

 private:
  void fit_start(const State& state, Control& control) final;
  void after_load(const State& state, Control& control) final;
  void fit_end(const State& state, Control& control) final;
  void open(const State& state);

  std::string file_name_;
  std::filesystem::path path_;
  std::optional<File> file_;
  /// The lines written since the latest step began to be recorded.
  std::int64_t lines_of_batch_ = 0;
};

}  // namespace tactus::detail
