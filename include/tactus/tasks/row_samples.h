#pragma once

#include <map>
#include <variant>

#include "tactus/readers/row.h"
#include "tactus/tasks/sample_builder.h"

namespace tactus::tasks {

/// A sample whose fields have names. A batch gets a tensor of each name, so all samples must have
/// the same ones.
struct NamedSample {
  /// Its "input_ids", and where a pair's second text begins.
  Sample tokens;
  /// They become tensors of int64 and of fp32.
  std::map<std::string, std::variant<std::int64_t, double>> per_sample;
  /// One number for each token.
  std::map<std::string, std::vector<std::int64_t>> per_token;
};

/// Tokenizes for a RowSamples, within the data's `max_length`.
class RowEncoder {
 public:
  RowEncoder(const Tokenizer& tokenizer, std::int64_t max_length)
      : tokenizer_(tokenizer), max_length_(max_length) {}

  /// One text or a pair in the tokenizer's frame, as `predict` encodes them. What is too long is
  /// truncated, and counted.
  Sample framed(const std::vector<nlohmann::json>& texts);

  const Tokenizer& tokenizer() const { return tokenizer_; }
  std::int64_t max_length() const { return max_length_; }
  std::int64_t lost_tokens() const { return lost_tokens_; }

 private:
  const Tokenizer& tokenizer_;
  std::int64_t max_length_;
  std::int64_t lost_tokens_ = 0;
};

/// The samples of a task that makes them row by row, from tables or JSON.
class RowSamples : public SampleBuilder {
 public:
  /// It runs on several threads at once. An InputError gets the row's file and line.
  virtual std::vector<NamedSample> samples_of(const Row& row, RowEncoder& encoder) const = 0;

  void check(const TextDatasetOptions& data, const Frame& frame) const override;
  std::string cache_key(const TextDatasetOptions& data) const final;
  void write(const detail::SampleJob& job) const final;
  void collate(const detail::Collation& from, Batch& batch) const final;

 protected:
  /// Which columns of the data a Row has besides its texts.
  struct Columns {
    /// Whether a Row has the `label` that the data's key of that name points to.
    bool has_label = true;
    /// A Row has the values of these in `kept`.
    std::vector<Column> others;
  };

  /// `settings` spells out each option that the samples depend on. The cache is made anew when
  /// they change, and when the program or plugin does.
  RowSamples(Columns columns, std::string settings);

 private:
  std::string settings_;
};

}  // namespace tactus::tasks
