#include "text/readers/conll_layout.h"

#include <algorithm>
#include <cctype>

#include "core/strings.h"

namespace tactus::detail {
namespace {

using ConllCells = ConllLayout::Cells;
using ConllSentences = std::vector<std::vector<ConllCells>>;

// What headers call the two columns, the likeliest first.
ConllCells word_headings() { return {"word", "words", "token", "tokens", "form", "text"}; }

ConllCells label_headings() {
  return {"label",  "labels", "ner_tags", "ner_tag", "ner",  "ne",
          "entity", "tag",    "tags",     "bio",     "upos", "pos"};
}

bool has_tab(std::string_view line) { return trim(line).find('\t') != std::string_view::npos; }

// With tabs between the columns, a word may hold a space.
ConllCells split_conll_line(std::string_view line) {
  if (!has_tab(line)) return split_at_spaces(line);
  ConllCells cells = split(trim(line), '\t');
  for (std::string& cell : cells) cell = std::string(trim(cell));
  return cells;
}

bool begins_with_space(std::string_view line) {
  return line.starts_with(' ') || line.starts_with('\t');
}

bool is_metadata_line(std::string_view line) {
  return matches_any({"# *=*", "# newdoc*", "# newpar*", "#begin document*", "#end document*"},
                     std::string(trim(line)));
}

bool is_entity_tag(const std::string& cell) {
  return matches_any({"O", "[BIESLUMW]", "[BIESLUMW][-_]?*", "?*[-_][BIESLUMW]"}, cell);
}

std::optional<std::size_t> find_heading(const ConllCells& names, const ConllCells& wanted) {
  for (const std::string& name : wanted) {
    const auto found = std::ranges::find(names, to_lower(name), to_lower);
    if (found != names.end()) return found - names.begin();
  }
  return {};
}

// The last number of "7", of a range such as "1-2", or of "3.1".
std::optional<std::int64_t> index_in(std::string_view cell) {
  if (cell.find_first_not_of("0123456789-.") != std::string_view::npos) return {};
  return parse_integer(cell.substr(cell.find_last_of("-.") + 1));
}

// Whether it counts the words or the sentences. Words that are numbers do not rise like that.
bool is_numbering(const ConllSentences& sentences, std::size_t column) {
  std::int64_t steps = 0;
  std::int64_t jumps = 0;
  std::int64_t last = 0;
  for (const std::vector<ConllCells>& sentence : sentences) {
    for (const ConllCells& cells : sentence) {
      const std::optional<std::int64_t> index = index_in(cells[column]);
      if (!index) return false;
      ++(*index <= 1 || *index == last || *index - 1 == last ? steps : jumps);
      last = *index;
    }
  }
  return steps > jumps;
}

bool end_in_entity_tags(const ConllSentences& sentences) {
  bool has_entity = false;
  for (const std::vector<ConllCells>& sentence : sentences) {
    for (const ConllCells& cells : sentence) {
      if (!is_entity_tag(cells.back())) return false;
      has_entity |= cells.back() != "O";
    }
  }
  return has_entity;
}

// As the name of a document is.
bool is_same_in_each_sentence(const ConllSentences& sentences, std::size_t column) {
  return std::ranges::all_of(sentences, [&](const std::vector<ConllCells>& sentence) {
    return std::ranges::all_of(
        sentence, [&](const ConllCells& cells) { return cells[column] == sentence[0][column]; });
  });
}

}  // namespace

bool ends_conll_sentence(std::string_view line) {
  return trim(line).empty() || trim(line).starts_with("-DOCSTART-");
}

ConllLayout::ConllLayout(const std::vector<std::string>& opening, bool may_infer) {
  constexpr std::size_t kConlluWidth = 10;
  constexpr std::string_view kDeclaration = "# global.columns =";
  const auto may_have_word = [](const std::string& line) {
    return !ends_conll_sentence(line) && !is_metadata_line(line);
  };
  const auto surely_has_word = [&](const std::string& line) {
    return may_have_word(line) && !line.starts_with('#') && !begins_with_space(line);
  };
  auto first = std::ranges::find_if(opening, surely_has_word);
  if (first == opening.end()) {
    first = std::ranges::find_if(opening, [&](const std::string& line) {
      return may_have_word(line) && !trim(line).starts_with('#');
    });
  }
  if (first == opening.end()) first = std::ranges::find_if(opening, may_have_word);
  if (first == opening.end()) return;

  const Cells model = split_conll_line(*first);
  width_ = model.size();
  first_line_ = first - opening.begin() + 1;
  has_tabs_ = has_tab(*first);
  is_indented_ = begins_with_space(*first);
  is_conllu_ = width_ == kConlluWidth && (model[0] == "1" || model[0].starts_with("1-"));
  if (is_conllu_) word_column_ = 1;

  ConllSentences sentences(1);
  for (const std::string& line : opening) {
    if (ends_conll_sentence(line)) sentences.emplace_back();
    Cells cells = split_conll_line(line);
    if (may_have_word(line) && cells.size() == width_ && !cells[0].starts_with('#')) {
      last_cells_.insert(cells.back());
      sentences.back().push_back(std::move(cells));
    }
  }
  std::erase(sentences, Sentence());
  if (!may_infer) return;
  // CoNLL-U Plus names its columns in its first line.
  if (opening[0].starts_with(kDeclaration)) {
    names_ = split_at_spaces(opening[0].substr(kDeclaration.size()));
  }
  if (names_.size() != width_) find_header(sentences);
  find_words(sentences);
}

void ConllLayout::find_header(std::vector<Sentence>& sentences) {
  names_.clear();
  if (sentences.empty()) return;
  const Cells first = sentences[0][0];
  std::vector<Sentence> rest = sentences;
  for (Sentence& sentence : rest) std::erase(sentence, first);
  std::erase(rest, Sentence());
  const auto is_name = [](const std::string& cell) {
    return !index_in(cell) && !is_entity_tag(cell);
  };
  const bool has_usual_names =
      find_heading(first, word_headings()) && find_heading(first, label_headings());
  // Names stand where the other lines have tags or numbers.
  const bool stands_out = std::ranges::all_of(first, is_name) &&
                          (end_in_entity_tags(rest) || (width_ > 2 && is_numbering(rest, 0)));
  if (!has_usual_names && !stands_out) return;
  names_ = first;
  sentences = std::move(rest);
}

void ConllLayout::find_words(const std::vector<Sentence>& sentences) {
  if (is_conllu_) return;
  // A column must be left for the words, and one for their tags if the lines end in such.
  const bool is_tagged = !sentences.empty() && is_entity_tag(sentences[0][0].back()) &&
                         is_entity_tag(sentences.back().back().back());
  for (std::size_t column = 0; column + (is_tagged ? 2 : 1) < width_; ++column) {
    if (is_numbering(sentences, column)) {
      word_column_ = column + 1;
    } else if (word_column_ > 0 || !is_same_in_each_sentence(sentences, column)) {
      break;
    }
  }
}

// "#" is also a word, in "# # I-NP", and so is a hashtag.
bool ConllLayout::is_comment(std::string_view line, const Cells& cells,
                             bool starts_sentence) const {
  if (!cells[0].starts_with('#')) return false;
  if (word_column_ > 0 || (starts_sentence && is_metadata_line(line))) return true;
  const bool is_set_off = split_at_spaces(line)[0].find_first_not_of('#') == std::string::npos;
  if (cells.size() != width_) return starts_sentence || (is_set_off && cells.size() > width_);
  // A comment may have as many words as there are columns, but does not end in a label.
  const std::string& last = cells.back();
  const auto is_symbol = [](unsigned char c) { return std::isupper(c) + std::ispunct(c) != 0; };
  if (!starts_sentence || !is_set_off || last_cells_.contains(last)) return false;
  return (has_tabs_ && !has_tab(line)) ||
         (!is_entity_tag(last) && !std::ranges::all_of(last, is_symbol));
}

std::optional<ConllCells> ConllLayout::cells_of(std::string_view line, bool starts_sentence) const {
  Cells cells = split_conll_line(line);
  if (cells == names_ || is_comment(line, cells, starts_sentence)) return {};
  if (cells.size() + 1 == width_ && word_column_ == 0 && begins_with_space(line) && !is_indented_) {
    cells.insert(cells.begin(), " ");
  }
  if (cells.size() != width_) return cells;
  // "1-2" spells a contraction whose words follow, and "1.1" is a word that the text lacks.
  const bool has_universal_ids = is_conllu_ || find_heading(names_, {"form"});
  if (has_universal_ids && word_column_ == 1 && !parse_integer(cells[0])) return {};
  if (cells[word_column_].empty()) cells[word_column_] = " ";
  return cells;
}

std::optional<std::size_t> ConllLayout::column_named(const std::string& name) const {
  constexpr std::size_t kConlluPartOfSpeech = 3;
  if (name == "text") return find_heading(names_, word_headings()).value_or(word_column_);
  if (name != "label") return find_heading(names_, {name});
  if (is_conllu_) return kConlluPartOfSpeech;
  // Parts of speech stand beside the labels of other tasks, which come last.
  const std::optional<std::size_t> named = find_heading(names_, label_headings());
  const bool is_aside = named && to_lower(names_[*named]) == "pos";
  return named && !is_aside ? *named : width_ - 1;
}

}  // namespace tactus::detail
