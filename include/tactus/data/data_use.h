#pragma once

#include <optional>

#include "tactus/data/sample.h"
#include "tactus/readers/row_spec.h"

namespace tactus {

/// What each row has beside its text. `Other` is a label that the task reads by itself.
enum class LabelKind : std::uint8_t { None, Class, Classes, Numbers, WordClasses, Other };

/// What those who read files must know of the samples that will be made of them.
struct SampleTraits {
  /// How much of a file's text one sample has.
  enum class Extent : std::uint8_t {
    Row,          ///< a sample is a row
    RunningText,  ///< rows may run together, and be cut into windows
    Window,       ///< it makes windows in a way of its own
  };

  LabelKind labels = LabelKind::None;
  /// Columns to read besides the texts and the label. A Row has their values in `kept`.
  std::vector<Column> other_columns;
  Extent extent = Extent::Row;
  /// A row that is too long is split by default, since each of its parts counts.
  bool splits_rows = false;
  /// Files are documents, and a sample that is cut short does not keep its last token.
  bool predicts_next_token = false;
  /// How a sentence ends that says why the key `label` is refused.
  std::string why_no_labels = "this model learns from the text alone";
  /// How `eval` reads a file for a model that does not say how it was trained.
  FileFormat usual_format = FileFormat::Table;
  std::vector<Column> usual_texts;
  std::vector<Column> usual_labels;
  /// A row that is too long is skipped by default, since its label is about all of it.
  bool skips_long_rows = false;

  bool has_labels() const { return labels != LabelKind::None; }
  /// Whether the data's labels give the model's outputs their names.
  bool names_outputs() const { return has_labels() && labels != LabelKind::Other; }
};

/// What a dataset is for, which settles the keys that its table leaves out.
struct DataUse {
  SampleTraits samples;
  /// The most tokens that the model takes at once, if that is known.
  std::optional<std::int64_t> longest_sample;
  /// Its texts are proteins, which do not run on from one row to the next.
  bool has_sequences = false;
  /// It is an evaluator's.
  bool is_scored = false;
};

}  // namespace tactus
