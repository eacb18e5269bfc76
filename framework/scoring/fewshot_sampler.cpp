#include "scoring/fewshot_sampler.h"

#include <format>
#include <limits>

#include "storage/bucket_files.h"
#include "tactus/core/errors.h"

namespace tactus {

void FewshotOptions::declare(OptionSet& options) {
  options.add("fewshot", count, "How many solved examples come before each question.").at_least(0);
  options.add("fewshot_files", files, "Where they are from.")
      .by_default("`files`, but never the row itself")
      .check([this] { detail::check_files_exist(files); });
  options
      .add_choice("fewshot_sampler", sampler, {"random", "first_n"},
                  "Whether each row draws its own, as lm-eval draws them, or all have the first.")
      .by_default("`random`, or for MMLU `first_n`");
  options.add("fewshot_seed", seed, "The seed of those draws.")
      .at_least(0)
      .at_most(std::numeric_limits<std::uint32_t>::max());
  options.review({"fewshot", "fewshot_files"}, [this](Review& review) {
    if (count == 0 && !files.empty()) {
      review.fail("fewshot_files", "it has no effect, since `fewshot` is 0");
    }
  });
}

}  // namespace tactus

namespace tactus::detail {

FewshotSampler::FewshotSampler(const FewshotOptions& options, std::size_t examples)
    : count_(options.count),
      examples_(examples),
      is_random_(options.sampler != FewshotOptions::Sampler::FirstN),
      has_own_rows_(options.files.empty()),
      random_(static_cast<std::uint32_t>(options.seed)) {}

std::vector<std::size_t> FewshotSampler::first_usable(const IsRow& is_row, std::size_t most) const {
  std::vector<std::size_t> usable;
  for (std::size_t example = 0; example < examples_ && usable.size() < most; ++example) {
    if (!has_own_rows_ || !is_row(example)) usable.push_back(example);
  }
  return usable;
}

std::vector<std::size_t> FewshotSampler::next(const IsRow& is_row) {
  std::vector<std::size_t> chosen = first_usable(is_row, count_);
  if (chosen.size() < count_) {
    throw InputError(std::format("fewshot is {}, and there are only {} examples for this row",
                                 count_, chosen.size()));
  }
  if (!is_random_ || count_ == 0) return chosen;
  if (!has_own_rows_) return random_.sample(examples_, count_);

  chosen = random_.sample(examples_, count_ + 1);
  std::erase_if(chosen, is_row);
  if (chosen.size() < count_) {
    const std::vector<std::size_t> others = first_usable(is_row, examples_);
    chosen = random_.sample(others.size(), count_);
    for (std::size_t& example : chosen) example = others[example];
  }
  chosen.resize(count_);
  return chosen;
}

}  // namespace tactus::detail
