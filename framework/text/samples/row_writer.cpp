#include "text/samples/row_writer.h"

#include <format>

#include "core/strings.h"
#include "tactus/core/errors.h"
#include "text/samples/text_lists.h"
#include "text/store/tokenizing_queue.h"

namespace tactus::detail {

RowWriter::RowWriter(const SampleJob& job)
    : job(job), cutting{job.options.sample_length(), job.too_long(), job.tokenizer.frame()} {}

void RowWriter::write() {
  TokenizingQueue<Row, RowTokens> queue(std::bind_front(&RowWriter::tokens_of, this),
                                        std::bind_front(&RowWriter::count_and_add, this));
  job.rows([&](Row row) { queue.add(std::move(row)); });
  queue.finish();
  if (unlabelled_ > 0) report_unlabelled();
  finish();
}

RowTokens RowWriter::tokens_of(const Row& row) const {
  if (job.traits.has_labels()) refuse_lists_of_texts(row.texts, job.options.lists);
  return tokenize(row.texts, job.tokenizer, job.options.is_verbatim);
}

void RowWriter::count_and_add(const Row& row, const RowTokens& tokens) {
  if (is_unlabelled(row)) {
    if (unlabelled_++ == 0) first_unlabelled_ = row.place();
    return;
  }
  for (const std::vector<TokenId>& text : tokens.texts) job.tally.count_tokens(text);
  ++job.tally.rows;
  if (tokens.empty()) ++job.tally.empty;
  add(row, tokens);
}

void RowWriter::report_unlabelled() const {
  if (job.tally.rows == 0) {
    throw InputError(first_unlabelled_ + ": every label is -1, so the rows have none");
  }
  job.tally.warn(std::format("{}: this row has no label (-1), and is left out ({} in all)",
                             first_unlabelled_, with_commas(unlabelled_)));
}

void RowWriter::add_framed(const Row& row, const RowTokens& tokens, const Labels& labels) {
  const std::int64_t frame_size = cutting.frame.size(tokens.texts.size());
  if (tokens.empty() && frame_size == 0) row.fail(kNoTokens);
  if (!cutting.fits(tokens)) ++job.tally.too_long;
  SampleOrigin origin{row.file, row.line};
  for (const std::vector<TokenId>& text : tokens.texts) job.tally.lost_tokens += std::ssize(text);
  for (Sample& sample : cutting.samples(tokens, labels.tags)) {
    job.tally.lost_tokens -= std::ssize(sample.ids) - frame_size;
    sample.label = labels.label;
    sample.details = labels.details;
    job.out.add(sample, origin);
    ++origin.piece;
  }
}

}  // namespace tactus::detail
