#include "scoring/answers/prompt_dataset.h"

#include <format>
#include <set>

#include "core/checksum.h"
#include "core/strings.h"
#include "rewards/question_batches.h"
#include "scoring/answers/prompt_writer.h"
#include "scoring/fewshot_sampler.h"
#include "tactus/core/errors.h"
#include "tactus/core/log.h"
#include "tasks/common/collation.h"

namespace tactus::detail {
namespace {

/// The rows that go before each row as its examples.
class ExampleRows {
 public:
  ExampleRows(const std::vector<PromptRow>& rows, const PromptOptions& options)
      : others_(options.fewshot.files.empty() ? std::vector<PromptRow>()
                                              : read_prompt_rows(options.fewshot.files, options)),
        pool_(others_.empty() ? rows : others_),
        sampler_(options.fewshot, pool_.size()) {}

  std::vector<const PromptRow*> next_for(const PromptRow& row) {
    std::vector<const PromptRow*> examples;
    try {
      const auto is_row = [&](std::size_t index) { return pool_[index].record == row.record; };
      for (const std::size_t index : sampler_.next(is_row)) examples.push_back(&pool_[index]);
    } catch (const InputError& error) {
      throw InputError(std::format("{}: {}", row.place, error.what()));
    }
    return examples;
  }

 private:
  std::vector<PromptRow> others_;
  const std::vector<PromptRow>& pool_;
  FewshotSampler sampler_;
};

std::vector<Sample> samples_asking(const PromptRow& row, std::span<const PromptRow* const> examples,
                                   const PromptWriter& writer, PromptOptions::Turns turns) {
  std::vector<Sample> samples;
  try {
    for (const AskedTurn& turn : turns_of(row, turns)) {
      auto [prompt, ids] = writer.write(row, turn, examples);
      if (ids.empty()) throw InputError("the prompt makes no token");
      const Question question{std::move(prompt), row.chat.tools, row.chat.arguments,
                              turn.expected,     row.record,     row.place};
      samples.push_back({{.ids = std::move(ids), .details = details_of(question)}});
    }
  } catch (const InputError& error) {
    throw InputError(std::format("{}: {}", row.place, error.what()));
  }
  return samples;
}

// The files may move, so their names do not count.
std::string fingerprint_of(const std::vector<PromptRow>& rows, const std::vector<Sample>& samples,
                           const PromptOptions& options) {
  Checksum checksum;
  checksum.add(options.answer.value_or(""));
  for (const PromptRow& row : rows) checksum.add(row.record.dump());
  for (const Sample& sample : samples) {
    checksum.add(
        {reinterpret_cast<const char*>(sample.ids.data()), std::span(sample.ids).size_bytes()});
  }
  return std::format("{} prompts {}", samples.size(), checksum.hex());
}

}  // namespace

PromptDataset::PromptDataset(const std::vector<PromptRow>& rows, const PromptOptions& options,
                             const Tokenizer& tokenizer, bool skips_long_rows)
    : summary_{.name = options.files.at(0).string() + (options.files.size() > 1 ? ", …" : ""),
               .max_length = options.max_length.value_or(0),
               .too_long = TooLong::Skip} {
  const PromptWriter writer(options, tokenizer);
  ExampleRows examples(rows, options);
  std::set<std::string> stops;
  for (const PromptRow& row : rows) {
    const std::vector<const PromptRow*> shown = examples.next_for(row);
    const auto turns = options.turns.value_or(PromptOptions::Turns::Last);
    for (Sample& sample : samples_asking(row, shown, writer, turns)) {
      add(std::move(sample), row, skips_long_rows);
    }
    stops.insert(writer.stop_for(row, shown).value_or(""));
  }
  if (stops.size() == 1 && !stops.contains("")) stop_ = {*stops.begin()};
  if (samples_.empty())
    throw InputError(summary_.name + ": every row is too long, and was skipped");
  if (summary_.long_rows > 0) log::info("{}: {}", summary_.name, summary_.describe_long_rows());
  fingerprint_ = fingerprint_of(rows, samples_, options);
}

void PromptDataset::add(Sample sample, const PromptRow& row, bool skips_long_rows) {
  const std::int64_t tokens = std::ssize(sample.ids);
  ++summary_.rows;
  summary_.tokens += tokens;
  if (summary_.max_length > 0 && tokens > summary_.max_length) {
    if (!skips_long_rows) {
      throw InputError(std::format(
          R"({}: the prompt makes {} tokens, and at most {} fit; a prompt is never cut, but )"
          R"(training data can leave such rows out with too_long = "skip")",
          row.place, tokens, summary_.max_length));
    }
    ++summary_.long_rows;
    summary_.lost_tokens += tokens;
    return;
  }
  SampleOrigin origin = row.origin;
  if (!origins_.empty() && origins_.back().row == origin.row)
    origin.piece = origins_.back().piece + 1;
  origins_.push_back(std::move(origin));
  samples_.push_back(std::move(sample));
}

Batch PromptDataset::load(std::span<const std::int64_t> indices) const {
  std::vector<SampleView> samples;
  for (const std::int64_t index : indices) samples.push_back(samples_.at(index));
  Batch batch = batch_of(samples);
  batch.details.clear();
  for (const std::int64_t index : indices) {
    batch.details.push_back(samples_[index].details);
    batch.origins.push_back(origins_[index]);
  }
  return batch;
}

bool PromptDataset::has_split_rows() const {
  return std::ranges::any_of(origins_, [](const SampleOrigin& origin) { return origin.piece > 0; });
}

std::string PromptDataset::describe_sample(std::int64_t index) const {
  return question_of(load({&index, 1}), 0)->place;
}

}  // namespace tactus::detail
