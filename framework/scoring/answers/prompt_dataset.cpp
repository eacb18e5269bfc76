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

using ExampleRows = std::vector<const PromptRow*>;

template <class Work>
auto at_place_of(const PromptRow& row, const Work& work) {
  try {
    return work();
  } catch (const InputError& error) {
    throw InputError(std::format("{}: {}", row.place, error.what()));
  }
}

// For each row, those of the pool that go before it.
std::vector<ExampleRows> examples_for(const std::vector<PromptRow>& rows,
                                      const std::vector<PromptRow>& pool,
                                      const FewshotOptions& options) {
  FewshotSampler sampler(options, pool.size());
  std::vector<ExampleRows> all;
  for (const PromptRow& row : rows) {
    const auto is_row = [&](std::size_t index) { return pool[index].record == row.record; };
    ExampleRows& examples = all.emplace_back();
    for (const std::size_t index : at_place_of(row, [&] { return sampler.next(is_row); })) {
      examples.push_back(&pool[index]);
    }
  }
  return all;
}

// The stop string that all rows have, if there is one.
std::vector<std::string> common_stop(const std::vector<PromptRow>& rows,
                                     const std::vector<ExampleRows>& examples,
                                     const PromptWriter& writer) {
  std::set<std::string> stops;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    stops.insert(
        at_place_of(rows[i], [&] { return writer.stop_for(rows[i], examples[i]); }).value_or(""));
  }
  if (stops.size() != 1 || stops.contains("")) return {};
  return {*stops.begin()};
}

std::vector<Sample> samples_asking(const PromptRow& row, const ExampleRows& examples,
                                   const PromptWriter& writer, PromptOptions::Turns turns,
                                   const std::vector<std::string>& stop) {
  std::vector<Sample> samples;
  for (const AskedTurn& turn : turns_of(row, turns)) {
    auto [prompt, ids] = writer.write(row, turn, examples);
    if (ids.empty()) throw InputError("the prompt makes no token");
    const Question question{std::move(prompt), row.chat.tools, row.chat.arguments,
                            turn.expected,     row.record,     row.place};
    samples.push_back({{.ids = std::move(ids), .details = details_of(question, stop)}});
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
  const bool has_own_examples = options.fewshot.files.empty();
  const std::vector<PromptRow> others = has_own_examples
                                            ? std::vector<PromptRow>()
                                            : read_prompt_rows(options.fewshot.files, options);
  const std::vector<ExampleRows> examples =
      examples_for(rows, has_own_examples ? rows : others, options.fewshot);
  const std::vector<std::string> stop = common_stop(rows, examples, writer);
  const PromptOptions::Turns turns = options.turns.value_or(PromptOptions::Turns::Last);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const auto ask = [&] { return samples_asking(rows[i], examples[i], writer, turns, stop); };
    for (Sample& sample : at_place_of(rows[i], ask)) {
      add(std::move(sample), rows[i], skips_long_rows);
    }
  }
  if (samples_.empty()) {
    throw InputError(summary_.name + ": every row is too long, and was skipped");
  }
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
  if (!origins_.empty() && origins_.back().row == origin.row) {
    origin.piece = origins_.back().piece + 1;
  }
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
