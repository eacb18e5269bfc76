#include "text/samples/embedder_samples.h"

#include <algorithm>
#include <format>

#include "text/samples/prompted_texts.h"
#include "text/samples/text_lists.h"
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

}  // namespace

void write_embedder_samples(const RowSource& rows, const TextDatasetOptions& options,
                            const Tokenizer& tokenizer, RowTally& tally, TokenStoreWriter& out) {
  const PromptedTexts encoder(options.prompts, tokenizer, options.is_verbatim);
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
    const bool is_skipped = cut > 0 && options.too_long_for(Targets::Texts) == TooLong::Skip;
    if (cut > 0) ++tally.too_long;
    tally.lost_tokens += cut + (is_skipped ? kept : 0);
    if (is_skipped) return;
    SampleOrigin origin{row.file, row.line};
    for (const PromptedTexts::Encoded& query : encoded.queries) {
      for (const PromptedTexts::Encoded& match : encoded.matches) {
        out.add(retrieval_sample(query, match, encoded.negatives), origin);
        ++origin.piece;
      }
    }
  };
  TokenizingQueue<Row, RetrievalRow> queue(
      [&](const Row& row) { return retrieval_row(row, options, encoder); }, add_row);
  rows([&](Row row) { queue.add(std::move(row)); });
  queue.finish();
}

}  // namespace tactus::detail
