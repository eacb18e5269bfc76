#pragma once

#include <memory>
#include <nlohmann/json.hpp>

#include "tactus/readers/row_spec.h"

namespace tactus {

/// A line of text, a record, a table's row, a FASTA sequence or a sentence of CoNLL.
struct Row {
  std::shared_ptr<const std::string> file;
  std::int64_t line = 0;
  /// Each is a string, or a list of words or of token ids.
  std::vector<nlohmann::json> texts;
  /// Null unless it was asked for. A string or a list, or from JSON also a number or a boolean.
  nlohmann::json label;
  /// What follows the > of a FASTA sequence.
  std::string title;
  /// False for a line of text that directly follows another.
  bool starts_document = true;
  /// It is a line, and has no columns or fields.
  bool is_plain_text = false;
  /// A comma in a number is certain to be its decimal mark.
  bool has_decimal_commas = false;
  /// Its one text is a whole JSON record as it was written, since the order of its keys counts.
  bool is_chat = false;
  /// The values of RowSpec::kept.
  std::vector<nlohmann::json> kept;
  /// What the file calls the classes that its labels number, if it says.
  std::shared_ptr<const std::vector<std::string>> class_names;
  /// What messages call it where lines mean nothing, such as `question "a1"`.
  std::string name;

  std::string place() const;
  [[noreturn]] void fail(std::string_view cause) const;
  /// The label as a finite number.
  double number() const { return number_in(label); }
  /// The same for one of several labels.
  double number_in(const nlohmann::json& value) const;
  /// Takes a value for each of the spec's columns().
  void fill(std::vector<nlohmann::json> values, const detail::RowSpec& spec);
};

}  // namespace tactus
