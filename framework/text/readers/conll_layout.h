#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace tactus::detail {

/// Whether a line of CoNLL ends a sentence.
bool ends_conll_sentence(std::string_view line);

/// What the columns of a CoNLL file are, and which of its lines hold no word.
class ConllLayout {
 public:
  using Cells = std::vector<std::string>;

  /// `opening` has the file's first lines. Unless `may_infer`, only CoNLL-U has a column of
  /// numbers, and no file has a header.
  ConllLayout(const std::vector<std::string>& opening, bool may_infer);

  /// Nothing for a comment, a header, or a contraction whose words follow. A blank word is a space.
  std::optional<Cells> cells_of(std::string_view line, bool starts_sentence) const;
  /// By the name in the header. "text" and "label" also stand for the usual columns.
  std::optional<std::size_t> column_named(const std::string& name) const;

  std::size_t width() const { return width_; }
  /// The number of the line that shows the width.
  std::size_t first_line() const { return first_line_; }
  /// Empty without a header.
  const Cells& names() const { return names_; }

 private:
  using Sentence = std::vector<Cells>;

  void find_header(std::vector<Sentence>& sentences);
  void find_words(const std::vector<Sentence>& sentences);
  bool is_comment(std::string_view line, const Cells& cells, bool starts_sentence) const;

  std::size_t width_ = 0;
  std::size_t first_line_ = 0;
  Cells names_;
  /// What the lines of words end in.
  std::set<std::string> last_cells_;
  /// The columns before it number the words or their sentences.
  std::size_t word_column_ = 0;
  bool is_conllu_ = false;
  bool has_tabs_ = false;
  bool is_indented_ = false;
};

}  // namespace tactus::detail
