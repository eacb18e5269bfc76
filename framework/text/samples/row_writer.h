#pragma once

#include "text/samples/row_tokens.h"
#include "text/store/sample_job.h"

namespace tactus::detail {

/// Tokenizes a job's rows on all cores, and hands them in order to a subclass, which makes samples
/// that have the tokenizer's frame around their text.
class RowWriter {
 public:
  explicit RowWriter(const SampleJob& job);
  virtual ~RowWriter() = default;

  void write();

 protected:
  /// What a sample has besides its tokens, as in a Sample. `tags` has one for each word.
  struct Labels {
    double label = 0;
    std::string details;
    std::vector<std::int32_t> tags;
  };

  /// It runs on several threads at once. By default a row has one text or a pair.
  virtual RowTokens tokens_of(const Row& row) const;
  virtual void add(const Row& row, const RowTokens& tokens) = 0;
  virtual void finish() {}

  /// One sample, or if the row is too long as many as the data's `too_long` makes.
  void add_framed(const Row& row, const RowTokens& tokens, const Labels& labels);

  const SampleJob& job;
  const Cutting cutting;

 private:
  void count_and_add(const Row& row, const RowTokens& tokens);
  void report_unlabelled() const;

  std::int64_t unlabelled_ = 0;
  std::string first_unlabelled_;
};

}  // namespace tactus::detail
