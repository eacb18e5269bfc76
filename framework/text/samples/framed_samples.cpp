#include "text/samples/framed_samples.h"

#include <algorithm>
#include <format>

#include "core/strings.h"
#include "tactus/core/errors.h"
#include "text/labels/label_sets.h"
#include "text/samples/row_tokens.h"
#include "text/samples/text_lists.h"
#include "text/store/tokenizing_queue.h"

namespace tactus::detail {
namespace {

// Turns tokenized rows into samples, or for Targets::NextSentence into sentences.
class SampleMaker {
 public:
  SampleMaker(const TextDatasetOptions& options, const Tokenizer& tokenizer, Targets targets,
              RowTally& tally, TokenStoreWriter& out)
      : cutting_{options.sample_length(), options.too_long_for(targets), tokenizer.frame()},
        targets_(targets),
        is_running_text_(options.is_running_text(targets)),
        needs_sentences_(options.format != FileFormat::Conll && !options.is_verbatim),
        tally_(tally),
        out_(out),
        label_sets_(options, tally.labels),
        line_break_(tokenizer.line_break()) {}

  void add(const Row& row, const RowTokens& tokens) {
    if (is_unlabelled(row)) {
      if (unlabelled_++ == 0) first_unlabelled_ = row.place();
      return;
    }
    std::size_t count = 0;
    for (const std::vector<TokenId>& text : tokens.texts) {
      count += text.size();
      tally_.count_tokens(text);
    }
    ++tally_.rows;
    if (count == 0) ++tally_.empty;
    if (is_running_text_) {
      add_running_text(row, tokens);
    } else if (targets_ == Targets::NextSentence) {
      add_sentences(row, tokens);
    } else {
      add_row(row, tokens, count == 0);
    }
  }

  void finish() {
    // A few rows prove nothing.
    constexpr std::int64_t kMostSingleWords = 20;
    if (unlabelled_ > 0 && tally_.rows == 0) {
      throw InputError(first_unlabelled_ + ": every label is -1, so the rows have none");
    }
    if (unlabelled_ > 0) {
      tally_.warn(std::format("{}: this row has no label (-1), and is left out ({} in all)",
                              first_unlabelled_, with_commas(unlabelled_)));
    }
    if (single_words_ > 1 && 10 * single_words_ > 9 * (tally_.rows - tally_.empty)) {
      const std::string message = std::format(
          "{}: {} of {} rows have one word, so the tagger sees no context; a row must "
          "hold a whole sentence, with a label for each word",
          first_single_word_, with_commas(single_words_), with_commas(tally_.rows));
      if (single_words_ > kMostSingleWords && needs_sentences_) throw InputError(message);
      tally_.warn(message);
    }
    if (!window_.empty()) out_.add(Sample::framed(cutting_.frame, window_), window_origin_);
    label_sets_.finish();
  }

 private:
  void add_running_text(const Row& row, const RowTokens& tokens) {
    // A very long line comes as several rows.
    const bool is_new_line = row.line != last_row_.line || row.file != last_row_.file;
    if (is_new_line && !window_.empty() && row.texts.at(0).is_string()) {
      add_to_windows(row, line_break_);
    }
    last_row_ = {row.file, row.line};
    for (const std::vector<TokenId>& text : tokens.texts) add_to_windows(row, text);
  }

  void add_to_windows(const Row& row, std::span<const TokenId> ids) {
    const std::size_t room = cutting_.room(1);
    while (!ids.empty()) {
      if (window_.empty()) window_origin_ = {row.file, row.line};
      const std::size_t count = std::min(ids.size(), room - window_.size());
      std::ranges::copy(ids.first(count), std::back_inserter(window_));
      ids = ids.subspan(count);
      if (window_.size() < room) break;
      out_.add(Sample::framed(cutting_.frame, window_), window_origin_);
      window_.clear();
    }
  }

  void add_sentences(const Row& row, const RowTokens& tokens) {
    if (row.starts_document) ++documents_;
    const std::size_t longest = cutting_.room(2) / 2;
    const std::span ids(tokens.texts[0]);
    for (std::size_t i = 0; i < tokens.starts.size(); ++i) {
      const std::size_t end = i + 1 < tokens.starts.size() ? tokens.starts[i + 1] : ids.size();
      for (std::size_t at = tokens.starts[i]; at < end; at += longest) {
        out_.add({.ids = ids.subspan(at, std::min(longest, end - at)), .label = documents_},
                 {row.file, row.line});
      }
    }
  }

  // One label, or a list of several for a sample's details.
  std::pair<double, std::string> labels_of(const Row& row) {
    if (targets_ == Targets::Class) return {tally_.labels.class_of(row), ""};
    if (targets_ == Targets::Classes) {
      return {0, nlohmann::json(label_sets_.classes_of(row)).dump()};
    }
    if (targets_ != Targets::Number) return {};
    const std::vector<double> numbers = label_sets_.numbers_of(row);
    if (numbers.size() == 1) return {numbers[0], ""};
    return {0, nlohmann::json(numbers).dump()};
  }

  void add_row(const Row& row, const RowTokens& tokens, bool is_empty) {
    std::vector<std::int32_t> tags;
    if (targets_ == Targets::Tags) tags = tally_.labels.tags_of(row, tokens.starts.size());
    if (tags.size() == 1 && single_words_++ == 0) first_single_word_ = row.place();
    const auto [label, details] = labels_of(row);
    if (is_empty && (targets_ == Targets::None || targets_ == Targets::Tags)) return;
    if (is_empty && cutting_.frame.size(tokens.texts.size()) == 0) row.fail(kNoTokens);
    if (!cutting_.fits(tokens)) ++tally_.too_long;
    SampleOrigin origin{row.file, row.line};
    for (const std::vector<TokenId>& text : tokens.texts) tally_.lost_tokens += std::ssize(text);
    for (Sample& sample : cutting_.samples(tokens, tags)) {
      tally_.lost_tokens -= std::ssize(sample.ids) - cutting_.frame.size(tokens.texts.size());
      sample.label = label;
      sample.details = details;
      out_.add(sample, origin);
      ++origin.piece;
    }
  }

  Cutting cutting_;
  Targets targets_;
  bool is_running_text_;
  /// Only CoNLL marks where its sentences end, and so can mean one word for a sentence.
  bool needs_sentences_;
  RowTally& tally_;
  TokenStoreWriter& out_;
  LabelSets label_sets_;
  std::vector<TokenId> line_break_;
  std::vector<TokenId> window_;
  SampleOrigin window_origin_, last_row_;
  std::int64_t single_words_ = 0;
  std::string first_single_word_;
  std::int64_t unlabelled_ = 0;
  std::string first_unlabelled_;
  double documents_ = 0;
};

}  // namespace

void write_framed_samples(const RowSource& rows, const TextDatasetOptions& options,
                          const Tokenizer& tokenizer, Targets targets, RowTally& tally,
                          TokenStoreWriter& out) {
  SampleMaker maker(options, tokenizer, targets, tally, out);
  TokenizingQueue<Row, RowTokens> queue(
      [&](const Row& row) {
        if (needs_labels(targets) && targets != Targets::Tags) {
          refuse_lists_of_texts(row.texts, options.lists);
        }
        return tokenize(row.texts, tokenizer, targets, options.is_verbatim);
      },
      std::bind_front(&SampleMaker::add, &maker));
  rows([&](Row row) { queue.add(std::move(row)); });
  queue.finish();
  maker.finish();
}

}  // namespace tactus::detail
