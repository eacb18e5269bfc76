#pragma once

#include <memory>

#include "tactus/data/text_options.h"

namespace tactus {

struct Batch;

namespace detail {
struct Collation;
struct SampleJob;
}  // namespace detail

/// How a task turns the rows of the bundled datasets into samples, and those into a batch. The
/// samples are made once, and kept in a cache. A new task derives from tasks::RowSamples.
class SampleBuilder {
 public:
  virtual ~SampleBuilder() = default;

  const SampleTraits& traits() const { return traits_; }

  /// Throws an InputError for data of which it can make no samples. By default a row has one text
  /// or a pair, and is neither a chat nor a question.
  virtual void check(const TextDatasetOptions& data, const Frame& frame) const;
  /// Text that tells its samples from any others that the same data and tokenizer can give.
  virtual std::string cache_key(const TextDatasetOptions& data) const = 0;
  virtual void write(const detail::SampleJob& job) const = 0;
  /// Gives its own tensors to a batch that has those of batch_of().
  virtual void collate(const detail::Collation& /*from*/, Batch& /*batch*/) const {}

 protected:
  explicit SampleBuilder(SampleTraits traits) : traits_(std::move(traits)) {}

  // The parts of check().
  static void refuse_questions(const TextDatasetOptions& data);
  static void refuse_many_texts(const TextDatasetOptions& data);
  static void refuse_chats(const TextDatasetOptions& data);
  void check_label_columns(const TextDatasetOptions& data) const;
  static void check_room_for_pair(const TextDatasetOptions& data, const Frame& frame);
  static void check_pairs(const TextDatasetOptions& data, const Frame& frame);
  [[noreturn]] static void refuse(const TextDatasetOptions& data, std::string_view cause);

 private:
  SampleTraits traits_;
};

std::shared_ptr<const SampleBuilder> sample_builder(Targets targets);

}  // namespace tactus
