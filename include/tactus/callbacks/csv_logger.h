#pragma once

#include <map>
#include <string>

#include "tactus/callbacks/line_logger.h"
#include "tactus/config/options.h"
#include "tactus/train/interval.h"

namespace tactus {

/// The options of CsvLogger.
struct CsvLoggerOptions {
  Interval interval = "1ba";
  std::string file = "metrics.csv";

  void declare(OptionSet& options);
};

/// Writes a table with a row for each record and a column for each key. A new key adds a column to
/// the rows already written.
class CsvLogger final : public detail::LineLogger {
 public:
  using Options = CsvLoggerOptions;

  explicit CsvLogger(const Options& options = {})
      : LineLogger(validated(options).file), interval_(options.interval) {}

 private:
  std::optional<std::string> line_for(const Record& record, const State& state) override;
  std::int64_t batch_in(const std::string& line) const override;
  void inspect_file() override;

  void add_columns(const Record& record);

  Interval interval_;
  /// Each key's place after the fixed columns, by its cell in the header.
  std::map<std::string, std::size_t> columns_;
  bool has_header_ = false;
};

}  // namespace tactus
