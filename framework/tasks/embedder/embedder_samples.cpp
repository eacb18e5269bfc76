#include <algorithm>
#include <format>

#include "tactus/data/batch.h"
#include "tasks/bundled.h"
#include "tasks/embedder/prompted_texts.h"
#include "text/samples/text_lists.h"
#include "text/store/sample_job.h"
#include "text/store/tokenizing_queue.h"

namespace tactus::detail {
namespace {

struct RetrievalRow {
  using Texts = std::vector<PromptedTexts::Encoded>;

  Texts queries, matches, negatives;
};

RetrievalRow retrieval_row(const Row& row, const TextDatasetOptions& options,
                           const PromptedTexts& encoder) {
  const PromptedTexts::Prompt of_query{options.prompts.query, "query"};
  const PromptedTexts::Prompt of_document{options.prompts.document, "document"};
  RetrievalRow encoded;
  const auto columns = texts_by_column(row.texts, options);
  for (std::size_t column = 0; column < columns.size(); ++column) {
    const bool is_query = column == 0;
    RetrievalRow::Texts& documents = column == 1 ? encoded.matches : encoded.negatives;
    RetrievalRow::Texts& texts = is_query ? encoded.queries : documents;
    for (const nlohmann::json& text : columns[column]) {
      texts.push_back(
          encoder.encode(text, is_query ? of_query : of_document, options.sample_length()));
    }
    if ((column < 2 && texts.empty()) ||
        std::ranges::any_of(texts, &PromptedTexts::Encoded::is_empty)) {
      throw InputError(std::format("text {} is empty", column + 1));
    }
  }
  // Every sample repeats the negatives.
  constexpr std::size_t kMostTexts = 100'000;
  if (encoded.queries.size() * encoded.matches.size() * (2 + encoded.negatives.size()) >
      kMostTexts) {
    throw InputError("its lists make samples of over 100,000 texts in all; shorten them");
  }
  return encoded;
}

Sample retrieval_sample(const PromptedTexts::Encoded& query, const PromptedTexts::Encoded& match,
                        const RetrievalRow::Texts& negatives) {
  Sample sample;
  std::int32_t index = 0;
  const auto add = [&](const PromptedTexts::Encoded& text) {
    sample.ids.insert(sample.ids.end(), text.ids.begin(), text.ids.end());
    sample.tags.resize(sample.ids.size(), index++);
  };
  add(query);
  add(match);
  std::ranges::for_each(negatives, add);
  return sample;
}

void write_retrieval_samples(const SampleJob& job) {
  const TextDatasetOptions& options = job.options;
  RowTally& tally = job.tally;
  const PromptedTexts encoder(options.prompts, job.tokenizer, options.is_verbatim);
  const auto add_row = [&](const Row& row, const RetrievalRow& encoded) {
    ++tally.rows;
    std::int64_t kept = 0;
    std::int64_t cut = 0;
    for (const auto* const texts : {&encoded.queries, &encoded.matches, &encoded.negatives}) {
      for (const PromptedTexts::Encoded& text : *texts) {
        tally.count_tokens(text.ids);
        kept += std::ssize(text.ids);
        cut += std::max<std::int64_t>(0, text.full_length - options.sample_length());
      }
    }
    const bool is_skipped = cut > 0 && job.too_long() == TooLong::Skip;
    if (cut > 0) ++tally.too_long;
    tally.lost_tokens += cut + (is_skipped ? kept : 0);
    if (is_skipped) return;
    SampleOrigin origin{row.file, row.line};
    for (const PromptedTexts::Encoded& query : encoded.queries) {
      for (const PromptedTexts::Encoded& match : encoded.matches) {
        job.out.add(retrieval_sample(query, match, encoded.negatives), origin);
        ++origin.piece;
      }
    }
  };
  TokenizingQueue<Row, RetrievalRow> queue(
      [&](const Row& row) { return retrieval_row(row, options, encoder); }, add_row);
  job.rows([&](Row row) { queue.add(std::move(row)); });
  queue.finish();
}

/// A sample for each query and match of a row: those two, and then all its negatives. Each text is
/// framed and cut by itself, and its tokens are tagged with its place in the sample.
class RetrievalSamples final : public SampleBuilder {
 public:
  RetrievalSamples()
      : SampleBuilder(
            {.why_no_labels =
                 "an embedder takes every pair for a match; choose the matches with only_label",
             .usual_texts = {"anchor", "positive"}}) {}

  void check(const TextDatasetOptions& data, const Frame& frame) const override {
    if (data.format == FileFormat::Squad) {
      check_room_for_pair(data, frame);
      return;
    }
    if (data.text.size() < 2) {
      refuse(data,
             "an embedder needs two columns of text, a query and its match, and may have more for "
             "texts that do not match");
    }
    refuse_chats(data);
    check_label_columns(data);
    check_pairs(data, frame);
  }

  std::string cache_key(const TextDatasetOptions& /*data*/) const override { return "retrieval"; }
  void write(const SampleJob& job) const override { write_retrieval_samples(job); }
  void collate(const Collation& /*from*/, Batch& batch) const override {
    auto tags = batch.per_token.extract("labels");
    if (tags) batch.per_token["text_index"] = tags.mapped();
  }
};

}  // namespace
}  // namespace tactus::detail

tactus::tasks::Samples tactus::tasks::retrieval_samples() {
  return std::make_shared<detail::RetrievalSamples>();
}
