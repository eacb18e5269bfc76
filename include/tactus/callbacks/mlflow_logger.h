#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tactus/config/options.h"
#include "tactus/train/interval.h"
#include "tactus/train/remote_logger.h"

namespace tactus {

/// The options of MlflowLogger.
struct MlflowLoggerOptions {
  std::optional<std::string> tracking_uri;
  std::optional<std::string> experiment;
  std::optional<std::string> run_name;
  /// Each is "key=value".
  std::vector<std::string> tags;
  Interval interval = "1ba";
  Time flush_timeout = "30s";

  void declare(OptionSet& options);
};

/// Sends the recipe, the metrics and what callbacks attach to an MLflow tracking server, from a
/// thread of its own. It needs `run.dir`, where what is not yet sent waits.
class MlflowLogger final : public detail::RemoteLogger {
 public:
  using Options = MlflowLoggerOptions;

  explicit MlflowLogger(const Options& options = {});
  ~MlflowLogger() override;

  void record(const Record& record, const State& state) override;
  void catch_up(const State& state) override;
  void close() override;

 private:
  struct Session;

  void init(const State& state, Control& control) override;
  void fit_start(const State& state, Control& control) override;
  void fit_end(const State& state, Control& control) override;

  Options options_;
  std::unique_ptr<Session> session_;
};

}  // namespace tactus
