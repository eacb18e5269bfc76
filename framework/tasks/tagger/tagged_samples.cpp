#include <format>

#include "core/strings.h"
#include "tactus/core/errors.h"
#include "tasks/bundled.h"
#include "tasks/common/collation.h"
#include "tasks/tagger/words.h"
#include "text/samples/row_writer.h"

namespace tactus::detail {
namespace {

class TagWriter final : public RowWriter {
 public:
  using RowWriter::RowWriter;

 private:
  RowTokens tokens_of(const Row& row) const override {
    return tokens_to_tag(only_text(row.texts), job.tokenizer);
  }

  void add(const Row& row, const RowTokens& tokens) override {
    const Labels labels{.tags = job.tally.labels.tags_of(row, tokens.starts.size())};
    if (labels.tags.size() == 1 && single_words_++ == 0) first_single_word_ = row.place();
    if (!tokens.empty()) add_framed(row, tokens, labels);
  }

  void finish() override {
    // A few rows prove nothing.
    constexpr std::int64_t kMostSingleWords = 20;
    RowTally& tally = job.tally;
    if (single_words_ < 2 || 10 * single_words_ <= 9 * (tally.rows - tally.empty)) return;
    const std::string message = std::format(
        "{}: {} of {} rows have one word, so the tagger sees no context; a row must hold a whole "
        "sentence, with a label for each word",
        first_single_word_, with_commas(single_words_), with_commas(tally.rows));
    // Only CoNLL marks where its sentences end, and so can mean one word for a sentence.
    const bool needs_sentences =
        job.options.format != FileFormat::Conll && !job.options.is_verbatim;
    if (single_words_ > kMostSingleWords && needs_sentences) throw InputError(message);
    tally.warn(message);
  }

  std::int64_t single_words_ = 0;
  std::string first_single_word_;
};

class TaggedSamples final : public SampleBuilder {
 public:
  TaggedSamples()
      : SampleBuilder({.labels = LabelKind::WordClasses,
                       .splits_rows = true,
                       .usual_format = FileFormat::Conll,
                       .usual_texts = {"tokens"},
                       .usual_labels = {"ner_tags"}}) {}

  std::string cache_key(const TextDatasetOptions& /*data*/) const override { return "tags"; }
  void write(const SampleJob& job) const override { TagWriter(job).write(); }
  void collate(const Collation& from, Batch& batch) const override {
    if (!from.classes.empty()) from.renumber(batch.at("labels"));
  }
};

}  // namespace
}  // namespace tactus::detail

tactus::tasks::Samples tactus::tasks::tagged_samples() {
  return std::make_shared<detail::TaggedSamples>();
}
