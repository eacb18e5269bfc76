#include "tactus/tasks/row_samples.h"

#include <ATen/ATen.h>

#include <format>

#include "core/json.h"
#include "core/shared_library.h"
#include "core/strings.h"
#include "tactus/core/errors.h"
#include "tasks/common/collation.h"
#include "text/samples/row_tokens.h"
#include "text/samples/text_lists.h"
#include "text/store/sample_job.h"
#include "text/store/tokenizing_queue.h"

namespace tactus::tasks {
namespace {

struct EncodedRow {
  std::vector<NamedSample> samples;
  std::int64_t lost_tokens = 0;
};

// The names and types of its fields, for a message.
std::string fields_of(const NamedSample& sample) {
  std::vector<std::string> fields;
  fields.reserve(sample.per_sample.size() + sample.per_token.size());
  for (const auto& [name, value] : sample.per_sample) {
    fields.push_back(name + (std::holds_alternative<double>(value) ? " (real)" : " (integer)"));
  }
  for (const auto& [name, values] : sample.per_token) fields.push_back(name + " (for each token)");
  return fields.empty() ? "none" : detail::join(fields, ", ");
}

void check_tokens(const Sample& tokens, const RowEncoder& encoder) {
  if (tokens.ids.empty()) throw InputError(detail::kNoTokens);
  if (!tokens.tags.empty() || tokens.label != 0 || !tokens.details.empty()) {
    throw InputError(
        "the task sets a sample's tags, label or details; give it named fields instead");
  }
  if (std::ssize(tokens.ids) > encoder.max_length()) {
    throw InputError(std::format("it makes a sample of {} tokens, and max_length is {}",
                                 tokens.ids.size(), encoder.max_length()));
  }
  std::ignore = detail::checked_ids(tokens.ids, encoder.tokenizer());
}

// The store keeps the fields as the sample's details.
void store_fields(NamedSample& sample) {
  nlohmann::json fields = nlohmann::json::object();
  const auto add = [&](const std::string& name, const auto& value) {
    if (name == "input_ids" || name == "token_type_ids" || !fields.emplace(name, value).second) {
      throw InputError(std::format("the task gives the field \"{}\" twice", name));
    }
  };
  for (const auto& [name, value] : sample.per_sample) {
    if (const auto* const real = std::get_if<double>(&value);
        real != nullptr && !std::isfinite(static_cast<float>(*real))) {
      throw InputError(std::format("its \"{}\" is {}", name, *real));
    }
    std::visit(std::bind_front(add, name), value);
  }
  for (const auto& [name, values] : sample.per_token) {
    if (values.size() != sample.tokens.ids.size()) {
      throw InputError(std::format("the task gives \"{}\" {} numbers for {} tokens", name,
                                   values.size(), sample.tokens.ids.size()));
    }
    add(name, values);
  }
  sample.tokens = {{.ids = std::move(sample.tokens.ids),
                    .second = sample.tokens.second,
                    .details = detail::json_line(fields)}};
}

// The caller adds the row's place to an InputError, which Row::fail() has done too.
std::vector<NamedSample> samples_without_place(const RowSamples& builder, const Row& row,
                                               RowEncoder& encoder) {
  try {
    return builder.samples_of(row, encoder);
  } catch (...) {
    const std::string cause = detail::message_of();
    const std::string place = row.place() + ": ";
    throw InputError(cause.starts_with(place) ? cause.substr(place.size()) : cause);
  }
}

class NamedSampleWriter {
 public:
  explicit NamedSampleWriter(const detail::SampleJob& job) : job_(job) {}

  void add(const Row& row, const EncodedRow& encoded) {
    detail::RowTally& tally = job_.tally;
    const bool is_skipped = encoded.lost_tokens > 0 && job_.too_long() == TooLong::Skip;
    ++tally.rows;
    if (encoded.samples.empty()) {
      if (unused_++ == 0) first_unused_ = row.place();
      return;
    }
    if (encoded.lost_tokens > 0) ++tally.too_long;
    tally.lost_tokens += encoded.lost_tokens;
    SampleOrigin origin{row.file, row.line};
    for (const NamedSample& sample : encoded.samples) {
      check_fields(sample, row);
      tally.count_tokens(sample.tokens.ids);
      if (is_skipped) {
        tally.lost_tokens += std::ssize(sample.tokens.ids);
        continue;
      }
      job_.out.add(sample.tokens, origin);
      ++origin.piece;
    }
  }

  void finish() const {
    if (unused_ == 0) return;
    const std::string message =
        std::format("{}: the task makes no sample of this row ({} of {} rows)", first_unused_,
                    detail::with_commas(unused_), detail::with_commas(job_.tally.rows));
    if (unused_ == job_.tally.rows) throw InputError(message);
    job_.tally.warn(message);
  }

 private:
  void check_fields(const NamedSample& sample, const Row& row) {
    const std::string own = fields_of(sample);
    if (fields_.empty()) fields_ = own;
    if (own == fields_) return;
    row.fail(std::format("the task gives it the fields {}, and earlier rows {}", own, fields_));
  }

  const detail::SampleJob& job_;
  std::string fields_;
  std::int64_t unused_ = 0;
  std::string first_unused_;
};

}  // namespace

Sample RowEncoder::framed(const std::vector<nlohmann::json>& texts) {
  if (texts.empty() || texts.size() > 2) {
    throw InputError(std::format("the task frames {} texts; expected one or a pair", texts.size()));
  }
  if (!std::ranges::all_of(texts, detail::is_text)) {
    throw InputError("one of its texts is missing, or is no text");
  }
  const detail::RowTokens tokens = detail::tokenize(texts, tokenizer_);
  const detail::Cutting cutting{max_length_, TooLong::Truncate, tokenizer_.frame()};
  Sample sample = cutting.samples(tokens).at(0);
  for (const std::vector<TokenId>& text : tokens.texts) lost_tokens_ += std::ssize(text);
  lost_tokens_ -= std::ssize(sample.ids) - cutting.frame.size(tokens.texts.size());
  return sample;
}

RowSamples::RowSamples(Columns columns, std::string settings)
    : SampleBuilder({.labels = columns.has_label ? LabelKind::Other : LabelKind::None,
                     .other_columns = std::move(columns.others)}),
      settings_(std::move(settings)) {}

void RowSamples::check(const TextDatasetOptions& data, const Frame& frame) const {
  SampleBuilder::check(data, frame);
  if (data.too_long == TooLong::Split) {
    refuse(data, R"(this model's rows cannot be split; set too_long to "truncate" or "skip")");
  }
}

std::string RowSamples::cache_key(const TextDatasetOptions& /*data*/) const {
  const std::type_info& type = typeid(*this);
  return std::format(
      "{} {} {}", type.name(),
      detail::checksum_of(detail::MappedFile(detail::file_that_defines(&type)).bytes()), settings_);
}

void RowSamples::write(const detail::SampleJob& job) const {
  const auto encode = [&](const Row& row) {
    detail::refuse_lists_of_texts(row.texts, job.options.lists);
    RowEncoder encoder(job.tokenizer, job.options.sample_length());
    EncodedRow encoded{samples_without_place(*this, row, encoder), encoder.lost_tokens()};
    for (NamedSample& sample : encoded.samples) {
      check_tokens(sample.tokens, encoder);
      store_fields(sample);
    }
    return encoded;
  };
  NamedSampleWriter writer(job);
  detail::TokenizingQueue<Row, EncodedRow> queue(encode,
                                                 std::bind_front(&NamedSampleWriter::add, &writer));
  job.rows([&](Row row) { queue.add(std::move(row)); });
  queue.finish();
  writer.finish();
}

void RowSamples::collate(const detail::Collation& from, Batch& batch) const {
  std::map<std::string, nlohmann::json> columns;
  for (std::size_t sample = 0; sample < from.samples.size(); ++sample) {
    const nlohmann::json fields = from.details(sample, nlohmann::json::value_t::object);
    for (const auto& [name, value] : fields.items()) columns[name].push_back(value);
  }
  for (const auto& [name, column] : columns) {
    if (column[0].is_number_float()) {
      batch.per_sample[name] = at::tensor(column.get<std::vector<float>>());
      continue;
    }
    // Going through a number visits the number itself.
    std::vector<std::int64_t> numbers;
    for (const nlohmann::json& value : column) {
      numbers.insert(numbers.end(), value.begin(), value.end());
    }
    (column[0].is_array() ? batch.per_token : batch.per_sample)[name] = at::tensor(numbers);
  }
}

}  // namespace tactus::tasks
