#include "tasks/causal_lm/document_cutter.h"

#include <algorithm>
#include <utility>

#include "core/strings.h"
#include "tactus/core/errors.h"

namespace tactus::detail {
namespace {

// How much text on each side of a cut is tokenized to check it.
constexpr std::size_t kContextBytes = 512;
constexpr std::string_view kSpaces = " \t\n";

bool is_space(char byte) { return kSpaces.find(byte) != std::string_view::npos; }

// Never within or after a run of white space, whose tokens depend on its whole length.
bool is_between_words(std::string_view text, std::size_t at) {
  if (is_space(text[at])) return !is_space(text[at - 1]);
  return text[at - 1] == '\n' && !is_space(text[at - 2]);
}

// With a whole word if there is one.
std::size_t start_of_context(std::string_view text, std::size_t at) {
  std::size_t begin = at - kContextBytes;
  if (const std::size_t space = text.substr(0, at - 1).find_first_of(kSpaces, begin);
      space != std::string_view::npos) {
    return space;
  }
  while (!starts_character(text[begin])) ++begin;
  return begin;
}

}  // namespace

void DocumentCutter::add(Row row) {
  if (row.starts_document) finish();
  if (!row.is_plain_text) {
    visit_({std::move(row)});
    return;
  }
  text_ += row.texts.at(0).get_ref<const std::string&>();
  if (row.starts_document) {
    row.texts.clear();
    next_ = {std::move(row)};
  }
  // Text without white space is cut between any two tokens, so that memory stays bounded.
  const std::size_t longest = 64 * piece_bytes_;
  const std::size_t earliest = kContextBytes + piece_bytes_;
  for (searched_ = std::max(searched_, earliest); searched_ + kContextBytes < text_.size();) {
    const bool is_candidate = is_between_words(text_, searched_) ||
                              (searched_ > longest && starts_character(text_[searched_]));
    searched_ = is_candidate && cut_at(searched_) ? earliest : searched_ + 1;
  }
}

void DocumentCutter::finish() {
  if (text_.size() > overlap_) hand_over(text_.size());
  text_.clear();
  overlap_ = searched_ = 0;
}

// It cuts unless the text after that place changes the ids before it.
bool DocumentCutter::cut_at(std::size_t at) {
  const std::string_view text = text_;
  const std::size_t begin = start_of_context(text, at);
  const std::size_t end = at + 1 + cut_point(text.substr(at + 1), kContextBytes - 1);
  std::vector<TokenId> before;
  try {
    before = tokenizer_.encode(text.substr(begin, at - begin));
    const std::vector<TokenId> around = tokenizer_.encode(text.substr(begin, end - begin));
    if (std::ranges::mismatch(before, around).in1 != before.end()) return false;
  } catch (const InputError& error) {
    next_.fail(error.what());
  }
  hand_over(at);
  text_.erase(0, begin);
  overlap_ = at - begin;
  next_.repeated_ids = before.size();
  return true;
}

void DocumentCutter::hand_over(std::size_t length) {
  DocumentPiece piece = next_;
  piece.texts.emplace_back(text_.substr(0, length));
  next_.line +=
      std::ranges::count(std::string_view(text_).substr(overlap_, length - overlap_), '\n');
  next_.starts_document = false;
  visit_(std::move(piece));
}

}  // namespace tactus::detail
