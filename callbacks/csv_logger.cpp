#include "tactus/callbacks/csv_logger.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <format>
#include <fstream>
#include <sstream>

#include "core/strings.h"
#include "tactus/core/errors.h"

namespace tactus {
namespace {

constexpr std::string_view kFixedColumns = "batch,epoch,sample,token,seconds,kind,source,count";

// The cells that follow each comma, with their quotes.
std::vector<std::string> cells_after_commas(std::string_view text) {
  std::vector<std::string> cells;
  bool in_quotes = false;
  for (const char c : text) {
    if (c == '"') in_quotes = !in_quotes;
    if (c == ',' && !in_quotes) {
      cells.emplace_back();
    } else if (!cells.empty()) {
      cells.back() += c;
    }
  }
  return cells;
}

std::string_view kind_of(const Record& record) {
  if (record.kind == Record::Kind::Train) return "train";
  return record.kind == Record::Kind::Eval ? "eval" : "event";
}

}  // namespace

void CsvLoggerOptions::declare(OptionSet& options) {
  options.add("interval", interval, "How often to write a step. Evaluations are all written.");
  options.add("file", file, "A name inside `run.dir`.").check([this] {
    if (!file.ends_with(".csv") || file.find('/') != std::string::npos) {
      throw InputError("expected a plain name that ends in .csv");
    }
  });
  options.review({"file"}, [this](Review& review) {
    const detail::Value* const callbacks = review.recipe().find("callbacks");
    const auto writes_it = [this](const detail::Value& each) {
      return each.text_at("file") == file && each.find("enabled") != nullptr &&
             *each.find("enabled")->as<bool>();
    };
    if (callbacks != nullptr && std::ranges::count_if(callbacks->items, writes_it) > 1) {
      review.fail("file", "another callback writes to it too");
    }
  });
}

void CsvLogger::inspect_file() {
  columns_.clear();
  std::ifstream existing(path());
  std::string header;
  has_header_ = static_cast<bool>(std::getline(existing, header));
  if (!has_header_) return;
  if (!header.starts_with(kFixedColumns) || existing.eof() || header.ends_with('\r')) {
    throw InputError(path().string() +
                     ": it is not as Tactus wrote it; move it away, or set another `file`");
  }
  for (const std::string& cell : cells_after_commas(header.substr(kFixedColumns.size()))) {
    columns_.emplace(cell, columns_.size());
  }
}

std::int64_t CsvLogger::batch_in(const std::string& line) const {
  return line.starts_with(kFixedColumns) ? -1 : std::strtoll(line.c_str(), nullptr, 10);
}

void CsvLogger::add_columns(const Record& record) {
  const std::size_t known = columns_.size();
  std::string added;
  for (const auto& [key, value] : record.values) {
    const auto [column, is_new] = columns_.emplace(detail::text_cell(key), columns_.size());
    if (is_new) added += "," + column->first;
  }
  if (added.empty() && has_header_) return;

  std::istringstream old(has_header_ ? detail::read_file(path()) : std::string(kFixedColumns));
  std::string table;
  for (std::string line; std::getline(old, line);) {
    table += line + (table.empty() ? added : std::string(columns_.size() - known, ',')) + '\n';
  }
  rewrite(table);
  has_header_ = true;
}

std::optional<std::string> CsvLogger::line_for(const Record& record, const State& state) {
  if (record.kind == Record::Kind::Train && !interval_.includes_step(state, Event::BATCH_END)) {
    return {};
  }
  if (record.values.empty()) return {};
  add_columns(record);
  std::vector<std::string> cells(columns_.size());
  for (const auto& [key, value] : record.values) {
    // A spreadsheet would take "-inf" for a formula.
    cells.at(columns_.at(detail::text_cell(key))) =
        std::isfinite(value) ? std::format("{}", value) : "NaN";
  }
  const Timestamp& at = record.timestamp;
  return std::format("{},{},{},{},{},{},{},{},{}", at.batch, at.epoch, at.sample, at.token,
                     at.seconds(), kind_of(record), detail::text_cell(record.source),
                     record.kind == Record::Kind::Eval ? std::to_string(record.count) : "",
                     detail::join(cells, ","));
}

}  // namespace tactus
