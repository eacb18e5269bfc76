#include "tactus/data/text_dataset.h"

#include <ATen/core/Tensor.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/zeros.h>

#include "core/strings.h"
#include "datasets/store_building.h"
#include "tactus/core/errors.h"
#include "tactus/core/log.h"
#include "tactus/data/batch.h"
#include "tasks/common/collation.h"
#include "text/labels/labels.h"

namespace tactus {
namespace {

SourceSummary summary_of_store(const detail::TokenStore& store, const TextDatasetOptions& options,
                               const SampleTraits& samples) {
  const nlohmann::json& notes = store.notes();
  return {.name = detail::brief_list({options.files.begin(), options.files.end()}),
          .rows = notes.at("rows"),
          .tokens = notes.at("tokens"),
          .long_rows = notes.at("too_long"),
          .lost_tokens = notes.at("lost_tokens"),
          .max_length = options.sample_length(),
          .too_long = options.too_long_for(samples),
          .unanswerable = notes.at("unanswerable")};
}

// At every start, also when the work itself was done earlier.
void report_on(const detail::TokenStore& store, const SourceSummary& summary) {
  constexpr double kSuspectUnknownShare = 0.1;
  const std::string& name = summary.name;
  const auto count = [&](const char* key) { return store.notes().at(key).get<std::int64_t>(); };
  const std::string rows = detail::with_commas(count("rows"));

  for (const nlohmann::json& warning : store.notes().at("warnings")) {
    log::warning("{}", warning.get<std::string>());
  }
  if (summary.long_rows > 0) log::info("{}: {}", name, summary.describe_long_rows());
  if (store.size() == 0) {
    throw InputError(name + (count("too_long") > 0 ? ": every row is too long, and was skipped"
                                                   : ": the corpus is empty: it has no text"));
  }
  if (count("empty") > 0) {
    log::warning("{}: {} of {} rows have no text", name, detail::with_commas(count("empty")), rows);
  }
  const double unknown =
      static_cast<double>(count("unknown")) / static_cast<double>(count("tokens"));
  if (unknown > kSuspectUnknownShare) {
    log::warning("{}: {:.0f}% of the tokens are unknown to the vocabulary", name, 100 * unknown);
  }
}

}  // namespace

TextDataset::TextDataset(const Options& options, const Tokenizer& tokenizer,
                         std::shared_ptr<const SampleBuilder> builder, const LabelNames& labels)
    : builder_(std::move(builder)),
      store_(detail::tokenized(validated(options), tokenizer, *builder_)),
      summary_(summary_of_store(*store_, options, builder_->traits())),
      vocab_size_(tokenizer.size()) {
  report_on(*store_, summary_);
  if (!builder_->traits().names_outputs()) return;
  const LabelKind kind = builder_->traits().labels;
  const auto found = store_->notes().at("labels").get<std::vector<detail::FoundLabel>>();
  class_names_ = detail::class_names(found, labels, kind);
  const bool needs_each = kind == LabelKind::Numbers || !options.label.others.empty();
  const std::size_t given = std::max<std::size_t>(1, found.size());
  if (needs_each && given != std::max<std::size_t>(1, class_names_.size())) {
    throw InputError(std::format("{}: each row has {} labels, and the model has {}: {}",
                                 options.files[0].string(), given, class_names_.size(),
                                 detail::brief_list(class_names_)));
  }
  classes_ = detail::classes_of(found, class_names_, labels.matches_by_order);
}

std::int64_t TextDataset::size() const { return store_->size(); }

std::int64_t TextDataset::tokens_in(std::int64_t index) const { return store_->tokens_in(index); }

bool TextDataset::has_split_rows() const { return store_->notes().at("has_pieces"); }

bool TextDataset::begins_row(std::int64_t index) const { return store_->piece_of(index) == 0; }

Batch TextDataset::load(std::span<const std::int64_t> indices) const {
  store_->check_whole();
  std::vector<SampleView> samples;
  samples.reserve(indices.size());
  for (const std::int64_t index : indices) {
    if (index < 0 || index >= size()) throw Error(std::format("there is no sample {}", index));
    samples.push_back(store_->at(index));
  }
  Batch batch = detail::batch_of(samples);
  for (const std::int64_t index : indices) batch.origins.push_back(store_->origin(index));
  store_->check_whole();
  for (const std::int64_t id : detail::numbers_in(batch.at("input_ids"))) {
    if (id < 0 || id >= vocab_size_) store_->fail_damaged();
  }
  builder_->collate({samples, classes_, std::ssize(class_names_), vocab_size_,
                     [this] { store_->fail_damaged(); }},
                    batch);
  return batch;
}

std::string TextDataset::fingerprint() const {
  std::string samples = store_->notes().at("fingerprint");
  if (classes_.empty()) return samples;
  return detail::checksum_of(samples + nlohmann::json(classes_).dump());
}

}  // namespace tactus
