#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tactus/core/random.h"
#include "tactus/data/source_summary.h"

namespace tactus {

struct Batch;

/// What the loader knows of the samples that it asks for.
struct SampleRequest {
  std::span<const std::int64_t> indices;
  /// Each sample's own randomness, which the batch will have as its `keys`.
  std::span<const RandomKey> keys;
  /// False for evaluation and prediction.
  bool is_training = false;
  /// See BatchShape.
  double image_scale = 1;
};

/// Numbered samples. The loader calls it from several threads at once.
class Dataset {
 public:
  virtual ~Dataset() = default;

  virtual std::int64_t size() const = 0;
  /// Collects samples in the order given. The loader fills in the batch's `keys`.
  virtual Batch load(std::span<const std::int64_t> indices) const = 0;
  /// What the loader calls. By default it is load(); override it to augment the training samples.
  virtual Batch load_for(const SampleRequest& request) const;
  /// A sample's length, for batch sizes and run lengths in tokens.
  virtual std::int64_t tokens_in(std::int64_t /*index*/) const { return 0; }
  /// Text that changes when the samples do, so that a run does not resume on other data. Unless it
  /// is overridden, the Trainer also compares the contents of up to 1,024 samples.
  virtual std::string fingerprint() const { return std::to_string(size()); }

  /// For messages. By default it is the name of the class.
  virtual std::string name() const;
  /// For messages, such as "sample 12".
  virtual std::string describe_sample(std::int64_t index) const;

  /// For counting classes, where the "labels" alone are much cheaper than load().
  virtual Batch load_labels(std::span<const std::int64_t> indices) const;
  /// If its labels are classes, or several numbers for each sample, their names in order.
  virtual std::vector<std::string> class_names() const { return {}; }
  /// Whether a sample that is cut short keeps its last token, as a separator should be kept. For a
  /// model that predicts the next token, that would be a wrong target.
  virtual bool keeps_last_token() const { return true; }
  /// If its samples are made from rows of files, what became of those in each of its sources.
  virtual std::vector<SourceSummary> source_summaries() const { return {}; }
};

namespace detail {

std::shared_ptr<const Dataset> first_samples(std::shared_ptr<const Dataset> data,
                                             std::int64_t count);

/// Index number `i` of `count` that lie evenly over the data.
std::int64_t spread_index(const Dataset& data, std::int64_t i, std::int64_t count);
/// How many samples' lengths to look at: all, unless that would take too long.
std::int64_t lengths_to_scan(const Dataset& data);
/// By the lengths of those.
double total_tokens(const Dataset& data);
/// The mean length of up to 1,000 samples from all over the data.
double typical_length(const Dataset& data);

}  // namespace detail
}  // namespace tactus
