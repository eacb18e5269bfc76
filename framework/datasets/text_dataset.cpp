#include "tactus/data/text_dataset.h"

#include <ATen/core/Tensor.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/zeros.h>

#include "core/strings.h"
#include "tactus/core/errors.h"
#include "tactus/core/log.h"
#include "tactus/data/batch.h"
#include "tactus/data/token_dataset.h"
#include "text/labels/labels.h"
#include "text/samples/question_windows.h"
#include "text/store/store_building.h"

namespace tactus {
namespace {

SourceSummary summary_of_store(const detail::TokenStore& store, const TextDatasetOptions& options,
                               Targets targets) {
  const nlohmann::json& notes = store.notes();
  return {.name = detail::brief_list({options.files.begin(), options.files.end()}),
          .rows = notes.at("rows"),
          .tokens = notes.at("tokens"),
          .long_rows = notes.at("too_long"),
          .lost_tokens = notes.at("lost_tokens"),
          .max_length = options.sample_length(),
          .too_long = options.too_long_for(targets),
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
  if (store.notes().value("true_pairs", store.size()) < store.size() / 4) {
    log::warning(
        "{}: in only {} of {} pairs does the second text follow; the documents are too short", name,
        detail::with_commas(count("true_pairs")), detail::with_commas(store.size()));
  }
  const double unknown =
      static_cast<double>(count("unknown")) / static_cast<double>(count("tokens"));
  if (unknown > kSuspectUnknownShare) {
    log::warning("{}: {:.0f}% of the tokens are unknown to the vocabulary", name, 100 * unknown);
  }
}

std::span<std::int64_t> numbers_in(const at::Tensor& tensor) {
  return {tensor.data_ptr<std::int64_t>(), static_cast<std::size_t>(tensor.numel())};
}

void add_answer_spans(std::span<const SampleView> samples, Batch& batch) {
  std::vector<std::int64_t> starts;
  std::vector<std::int64_t> ends;
  for (const SampleView& sample : samples) {
    const auto window = detail::QuestionWindow::parse(batch.details.emplace_back(sample.details));
    starts.push_back(window.start);
    ends.push_back(window.end);
  }
  batch.per_sample = {{"start_positions", at::tensor(starts)}, {"end_positions", at::tensor(ends)}};
}

}  // namespace

TextDataset::TextDataset(const Options& options, const Tokenizer& tokenizer, Targets targets,
                         const LabelNames& labels)
    : store_(detail::tokenized(validated(options), tokenizer, targets)),
      summary_(summary_of_store(*store_, options, targets)),
      targets_(targets),
      vocab_size_(tokenizer.size()) {
  report_on(*store_, summary_);
  if (!detail::needs_labels(targets)) return;
  const auto found = store_->notes().at("labels").get<std::vector<detail::FoundLabel>>();
  class_names_ = detail::class_names(found, labels, targets);
  const bool needs_each = targets == Targets::Number || !options.label.others.empty();
  const std::size_t given = std::max<std::size_t>(1, found.size());
  if (needs_each && given != std::max<std::size_t>(1, class_names_.size())) {
    throw InputError(std::format("{}: each row has {} labels, and the model has {}: {}",
                                 options.files[0].string(), given, class_names_.size(),
                                 detail::brief_list(class_names_)));
  }
  classes_ = detail::classes_of(found, class_names_, labels.matches_by_order);
}

std::int64_t TextDataset::class_for(std::int64_t label) const {
  if (label < 0 || label >= std::ssize(classes_) || classes_[label] < 0) store_->fail_damaged();
  return classes_[label];
}

at::Tensor TextDataset::label_rows(std::span<const SampleView> samples) const {
  at::Tensor labels = at::zeros({std::ssize(samples), std::ssize(class_names_)});
  auto rows = labels.accessor<float, 2>();
  for (std::int64_t row = 0; row < std::ssize(samples); ++row) {
    const auto stored =
        nlohmann::json::parse(samples[row].details, nullptr, /*allow_exceptions=*/false);
    if (!stored.is_array()) store_->fail_damaged();
    for (std::int64_t i = 0; i < std::ssize(stored); ++i) {
      if (targets_ == Targets::Classes) {
        rows[row][class_for(stored[i])] = 1;
      } else {
        rows[row][class_for(i)] = stored[i];
      }
    }
  }
  return labels;
}

std::int64_t TextDataset::size() const { return store_->size(); }

std::int64_t TextDataset::tokens_in(std::int64_t index) const { return store_->tokens_in(index); }

bool TextDataset::has_split_rows() const { return store_->notes().at("has_pieces"); }

bool TextDataset::begins_row(std::int64_t index) const { return store_->piece_of(index) == 0; }

void TextDataset::finish_labels(std::span<const SampleView> samples, Batch& batch) const {
  if (targets_ == Targets::NextToken && batch.per_token.contains("labels")) {
    for (const std::int64_t label : numbers_in(batch.at("labels"))) {
      if (label != kNoLabel && (label < 0 || label >= vocab_size_)) store_->fail_damaged();
    }
  }
  if (targets_ == Targets::Span) add_answer_spans(samples, batch);
  if (targets_ == Targets::Classes || (targets_ == Targets::Number && !classes_.empty())) {
    batch.per_sample["labels"] = label_rows(samples);
  } else if (!classes_.empty()) {
    for (std::int64_t& label : numbers_in(batch.at("labels"))) {
      if (label != kNoLabel) label = class_for(label);
    }
  }
}

Batch TextDataset::load(std::span<const std::int64_t> indices) const {
  store_->check_whole();
  std::vector<SampleView> samples;
  samples.reserve(indices.size());
  for (const std::int64_t index : indices) {
    if (index < 0 || index >= size()) throw Error(std::format("there is no sample {}", index));
    samples.push_back(store_->at(index));
  }
  Batch batch = detail::batch_of(samples, targets_);
  for (const std::int64_t index : indices) batch.origins.push_back(store_->origin(index));
  store_->check_whole();
  for (const std::int64_t id : numbers_in(batch.at("input_ids"))) {
    if (id < 0 || id >= vocab_size_) store_->fail_damaged();
  }
  finish_labels(samples, batch);
  return batch;
}

std::string TextDataset::fingerprint() const {
  std::string samples = store_->notes().at("fingerprint");
  if (classes_.empty()) return samples;
  return detail::checksum_of(samples + nlohmann::json(classes_).dump());
}

}  // namespace tactus
