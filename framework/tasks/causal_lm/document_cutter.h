#pragma once

#include "tactus/tokenizers/tokenizer.h"
#include "text/readers/rows.h"

namespace tactus::detail {

/// A document, or a part of a long one.
struct DocumentPiece : Row {
  /// Its text begins with the end of the piece before it, since many tokenizers treat the start of
  /// a text differently. This many of its ids are those of that overlap, and are to be dropped.
  std::size_t repeated_ids = 0;
};

/// Cuts documents into pieces that can be tokenized apart, with the ids that the whole would have.
class DocumentCutter {
 public:
  using Visitor = std::function<void(DocumentPiece)>;

  DocumentCutter(const Tokenizer& tokenizer, Visitor visit, std::size_t piece_bytes = 128 << 10)
      : tokenizer_(tokenizer), visit_(std::move(visit)), piece_bytes_(piece_bytes) {}

  /// Takes the rows of read_documents(). A JSON record stays whole.
  void add(Row row);
  void finish();

 private:
  bool cut_at(std::size_t at);
  void hand_over(std::size_t length);

  const Tokenizer& tokenizer_;
  Visitor visit_;
  std::size_t piece_bytes_;
  /// The next piece, but for its text.
  DocumentPiece next_;
  /// It begins with `overlap_` bytes that have been handed over, and has no cut before `searched_`.
  std::string text_;
  std::size_t overlap_ = 0;
  std::size_t searched_ = 0;
};

}  // namespace tactus::detail
