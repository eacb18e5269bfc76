#include "train/evaluation/benchmark_rows.h"

#include <algorithm>
#include <format>
#include <numeric>

#include "data/selected_samples.h"
#include "tactus/train/logger.h"

namespace tactus::detail {
namespace {

// Also turns indices of the data into those of the whole.
const Dataset* whole_of(const Dataset* data, std::vector<std::int64_t>& indices) {
  while (const auto* const part = dynamic_cast<const SelectedSamples*>(data)) {
    indices = part->originals(indices);
    data = &part->whole();
  }
  return data;
}

void check_scores(const Benchmark& benchmark) {
  const std::vector<std::string> names = benchmark.score_names();
  if (names.empty()) throw InputError("its benchmark has no score");
  if (const auto taken = std::ranges::find_if(names, is_reserved_key); taken != names.end()) {
    throw InputError(std::format("a score cannot be named \"{}\": Tactus writes that key", *taken));
  }
  if (benchmark.rows_at_once() < 1) throw InputError("rows_at_once() must be at least 1");
}

}  // namespace

const Benchmark* benchmark_of(const Evaluator& evaluator) {
  std::vector<std::int64_t> none;
  return dynamic_cast<const Benchmark*>(whole_of(evaluator.data.get(), none));
}

std::vector<std::int64_t> benchmark_rows(const Evaluator& evaluator, std::int64_t begin,
                                         std::int64_t end) {
  std::vector<std::int64_t> rows(end - begin);
  std::iota(rows.begin(), rows.end(), begin);
  whole_of(evaluator.data.get(), rows);
  return rows;
}

void check_benchmark(const Evaluator& evaluator, const Model& model) {
  try {
    if (const Benchmark* const benchmark = benchmark_of(evaluator)) {
      check_scores(*benchmark);
      benchmark->check_model(model);
    } else if (!evaluator.rows_file.empty()) {
      throw InputError("only a benchmark has a result for each row to write");
    }
  } catch (const InputError& error) {
    throw InputError(std::format("evaluator \"{}\": {}", evaluator.name, error.what()));
  }
}

}  // namespace tactus::detail
