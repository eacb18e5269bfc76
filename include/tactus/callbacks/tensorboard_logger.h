#pragma once

#include <filesystem>
#include <optional>

#include "tactus/config/options.h"
#include "tactus/core/files.h"
#include "tactus/train/interval.h"
#include "tactus/train/logger.h"

namespace tactus {

/// The options of TensorBoardLogger.
struct TensorBoardLoggerOptions {
  Interval interval = "1ba";
  std::filesystem::path folder;

  void declare(OptionSet& options);
};

/// Writes every record for TensorBoard, with the batch count as their step.
class TensorBoardLogger final : public Logger {
 public:
  using Options = TensorBoardLoggerOptions;

  explicit TensorBoardLogger(const Options& options = {}) : options_(validated(options)) {}

  void record(const Record& record, const State& state) override;
  void close() override { file_.reset(); }

 private:
  void fit_start(const State& state, Control& control) override;
  void after_load(const State& state, Control& control) override;

  Options options_;
  std::optional<detail::File> file_;
};

}  // namespace tactus
