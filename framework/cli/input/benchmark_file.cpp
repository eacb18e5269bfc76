#include "cli/input/benchmark_file.h"

#include <algorithm>
#include <format>

#include "cli/input/input_rows.h"
#include "cli/output/output_guard.h"
#include "config/layering.h"
#include "core/strings.h"
#include "tactus/app/registry.h"
#include "tactus/core/files.h"
#include "tactus/train/model.h"
#include "train/evaluation/benchmark_rows.h"

namespace tactus::detail {
namespace {

std::shared_ptr<DataBlueprint> benchmark_blueprint(const std::string& type,
                                                   const Registry& registry) {
  const CatalogEntry* const entry = registry.datasets.find(type);
  if (entry == nullptr) throw InputError(std::format("--format: this program has no {}", type));
  return Catalog<Dataset, DataBlueprint>::blueprint(*entry);
}

/// Turns flags into the keys that they stand for.
class FlagKeys {
 public:
  FlagKeys(std::string type, const Registry& registry) : type_(std::move(type)) {
    known_ = OptionSet::of(*benchmark_blueprint(type_, registry)).keys();
  }

  /// Sets the first of the keys that the type has, if the flag was given.
  template <class T>
  void set(const char* flag, const std::vector<std::string>& keys, const T& field) {
    std::optional<Value> value = OptionType<T>::write(field);
    if (!value || (value->is_list() && value->items.empty())) return;
    const auto key = std::ranges::find_first_of(keys, known_);
    if (key == keys.end()) throw InputError(std::format("{} is not for --format {}", flag, type_));
    if (value->items.size() == 1) value = Value(value->items[0]);
    value->where = {.source = flag};
    table.set(*key, std::move(*value));
  }

  Value table{.where = {.source = "--format"}};

 private:
  std::string type_;
  std::vector<std::string> known_;
};

}  // namespace

Value take_benchmark_table(const EvalRequest& request, RecipeSource& source,
                           const Registry& registry) {
  using Path = std::optional<std::filesystem::path>;
  FlagKeys flags(request.benchmark, registry);
  flags.set("--input", {"files"}, request.input);
  flags.set("--column", {"query", "prompt"}, columns_named(request.columns));
  flags.set("--choices", {"choices"}, columns_named(request.choices));
  flags.set("--label", {"gold", "answer"}, columns_named(request.labels));
  flags.set("--header", {"header"}, request.header);
  flags.set("--chat", {"chat"}, request.chat ? std::optional(true) : std::nullopt);
  flags.set("--max-length", {"max_length"}, request.max_length);
  flags.set("--fewshot", {"fewshot"}, request.fewshot);
  flags.set("--fewshot-file", {"fewshot_files"},
            request.fewshot_file.empty() ? Path() : request.fewshot_file);
  flags.set("--label-separator", {}, request.label_separator);
  flags.set("--only-label", {}, request.only_label);
  flags.set("--split", {}, request.split);

  constexpr std::string_view kPrefix = "data.eval.";
  Problems problems;
  std::erase_if(source.assignments, [&](const std::string& flag) {
    const std::optional<Assignment> each = Assignment::parse(flag);
    if (!each || !each->key.starts_with(kPrefix)) return false;
    assign(flags.table, each->key.substr(kPrefix.size()), each->text, each->where, {}, problems);
    return true;
  });
  problems.throw_if_any();
  return std::move(flags.table);
}

std::shared_ptr<const Dataset> build_benchmark(const std::string& type, const Value& table,
                                               const std::shared_ptr<const Model>& model,
                                               const Registry& registry) {
  const std::shared_ptr<DataBlueprint> blueprint = benchmark_blueprint(type, registry);
  OptionSet options = OptionSet::of(*blueprint);
  Problems problems;
  options.read(table, "[data.eval]", problems);
  options.run_reviews({}, problems);
  problems.throw_if_any();
  DataContext context;
  context.tokenizer = [model] {
    return std::shared_ptr<const Tokenizer>(model, model->tokenizer());
  };
  return blueprint->build(context);
}

void apply_benchmark_flags(const EvalRequest& request, TrainerSetup& setup,
                           const std::vector<std::filesystem::path>& inputs) {
  if (!request.limit && request.output.empty()) return;
  std::vector<Evaluator*> benchmarks;
  for (Evaluator& evaluator : setup.evaluators) {
    if (benchmark_of(evaluator) == nullptr) continue;
    if (request.limit) evaluator.data = first_samples(evaluator.data, *request.limit);
    benchmarks.push_back(&evaluator);
  }
  if (benchmarks.empty()) {
    throw InputError(std::format("{} is for a benchmark: multiple_choice or answers",
                                 request.limit ? "--limit" : "--output"));
  }
  if (request.output.empty()) return;
  if (benchmarks.size() > 1) {
    throw InputError(
        "--output takes the rows of one benchmark, and the recipe has several; use --set "
        "evaluators.NAME.write_rows=true");
  }
  if (to_lower(request.output.extension().string()) != ".jsonl" ||
      std::filesystem::is_directory(request.output)) {
    throw InputError(request.output.string() + ": expected a file whose name ends in .jsonl");
  }
  check_replaceable(request.output, inputs);
  benchmarks[0]->rows_file = std::filesystem::absolute(request.output);
  // Better now than after an hour of scoring.
  create_folder(benchmarks[0]->rows_file.parent_path());
}

}  // namespace tactus::detail
