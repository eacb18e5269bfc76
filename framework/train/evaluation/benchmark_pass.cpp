#include "train/evaluation/benchmark_pass.h"

#include <c10/util/ScopeExit.h>

#include <algorithm>
#include <format>

#include "checkpoint/run_outputs.h"
#include "core/progress_bar.h"
#include "data/blame.h"
#include "ops/autocast.h"
#include "ops/generator.h"
#include "tactus/core/files.h"
#include "tactus/core/log.h"
#include "train/evaluation/benchmark_results.h"
#include "train/evaluation/benchmark_rows.h"
#include "train/setup/batching.h"
#include "train/step/device_batch.h"

namespace tactus {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RowResult, scores, asked, answered, expected, details)

}  // namespace tactus

namespace tactus::detail {
namespace {

using NumberedResults = std::vector<std::pair<std::int64_t, RowResult>>;

void check_results(const std::vector<RowResult>& results, std::size_t rows,
                   const Benchmark& benchmark) {
  if (results.size() != rows) {
    throw Error(std::format("it gave {} results for {} rows", results.size(), rows));
  }
  const std::vector<std::string> names = benchmark.score_names();
  for (const RowResult& result : results) {
    if (!result.details.is_object()) throw Error("the details of a result are no JSON object");
    for (const std::string& name : names) {
      if (!result.scores.contains(name)) throw Error(std::format("a result has no \"{}\"", name));
    }
  }
}

NumberedResults score_rows(StateData& data, const Benchmark& benchmark,
                           const std::vector<std::int64_t>& rows) {
  std::vector<RandomKey> keys;
  keys.reserve(rows.size());
  for (const std::int64_t row : rows) keys.push_back(kEvaluationKey[row]);
  for (const c10::Device each : {c10::Device(c10::kCPU), data.device}) {
    ops::seed_generator(each, keys.front().bits());
  }
  Batch batch = benchmark.load_for({rows, keys});
  batch.indices = rows;
  batch.keys = std::move(keys);
  pin(batch, data.device);
  move_to_device(batch, data.device);

  const ops::AutocastScope autocast(data.device.type(), data.precision);
  std::vector<RowResult> results = benchmark.score(*data.model, batch);
  check_results(results, rows.size(), benchmark);
  NumberedResults numbered;
  for (RowResult& result : results) numbered.emplace_back(rows[numbered.size()], std::move(result));
  return numbered;
}

void share_abandonment(const std::string& own_cause, const Evaluator& evaluator,
                       ProcessGroup& world) {
  for (const std::string& cause : world.gather(own_cause)) {
    if (cause.empty()) continue;
    throw BatchAbandoned(std::format("evaluator \"{}\": {}", evaluator.name, cause));
  }
}

// This process's batch of a round, which has no rows past the end of the data.
NumberedResults score_own_batch(StateData& data, const Evaluator& evaluator, std::int64_t begin) {
  const Benchmark& benchmark = *benchmark_of(evaluator);
  const std::int64_t end = std::min(begin + benchmark.rows_at_once(), evaluator.data->size());
  NumberedResults results;
  std::string abandoned_for;
  try {
    data.parallelism().run_uneven_passes([&] {
      if (begin >= end) return;
      try {
        results = score_rows(data, benchmark, benchmark_rows(evaluator, begin, end));
      } catch (const BatchAbandoned& error) {
        abandoned_for = error.what();
      }
    });
  } catch (const InputError&) {
    throw;
  } catch (const PeerError&) {
    throw;
  } catch (const c10::OutOfMemoryError&) {
    throw;
  } catch (...) {
    throw_blaming(std::format("benchmark \"{}\"", benchmark.name()),
                  std::format("rows {} to {} of evaluator \"{}\"", begin, end - 1, evaluator.name),
                  "", message_of());
  }
  share_abandonment(abandoned_for, evaluator, *data.group);
  return results;
}

// As CBOR, which keeps every bit of a number, and NaN too.
void gather_results(const NumberedResults& own, ProcessGroup& group, BenchmarkResults& all) {
  std::string bytes;
  nlohmann::json::to_cbor(nlohmann::json(own), bytes);
  for (const std::string& each : group.gather(bytes)) {
    const auto theirs = nlohmann::json::from_cbor(each).get<NumberedResults>();
    for (const auto& [row, result] : theirs) all.add(row, result);
  }
}

void write_rows(const StateData& data, const std::filesystem::path& pattern,
                const std::string& rows) {
  constexpr std::string_view kBatch = "{batch}";
  std::string name = pattern.filename();
  if (const std::size_t at = name.find(kBatch); at != std::string::npos) {
    name.replace(at, kBatch.size(), std::to_string(data.clock.now().batch));
  }
  const auto file = std::filesystem::absolute(data.run_dir / pattern.parent_path() / name);
  create_folder(file.parent_path());
  write_file_atomically(file, rows);
  if (pattern.is_relative()) record_output(data.run_dir, file);
}

}  // namespace

std::optional<Evaluation> run_benchmark(RunContext& run, const Evaluator& evaluator,
                                        const std::function<bool()>& abandon) {
  StateData& data = run.data;
  ProcessGroup& group = *data.mesh.data;
  const Benchmark& benchmark = *benchmark_of(evaluator);
  const bool writes =
      !evaluator.rows_file.empty() && data.group->is_first() && !run.setup.recipe.check_only;
  BenchmarkResults results(benchmark.score_names(), writes);

  run.emit(Event::EVAL_START);
  const auto hide_bar = c10::make_scope_exit([] { set_status_line({}); });
  const std::int64_t size = evaluator.data->size();
  const std::int64_t each = benchmark.rows_at_once();
  for (std::int64_t done = 0; done < size; done += each * group.size()) {
    if (abandon()) return {};
    if (data.group->is_first()) {
      show_bar(static_cast<double>(done) / static_cast<double>(size),
               std::format("scoring \"{}\": {} of {} rows", evaluator.name, done, size));
    }
    gather_results(score_own_batch(data, evaluator, done + (each * group.rank())), group, results);
  }

  if (writes) write_rows(data, evaluator.rows_file, results.rows());
  data.logged.attach("wrong_answers", results.wrong_answers());
  return results.summary(data.clock.now().batch);
}

}  // namespace tactus::detail
