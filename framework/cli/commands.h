#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include <optional>

#include "distributed/world.h"
#include "recipe/recipe_source.h"
#include "tactus/ops/kernels.h"
#include "tactus/readers/row_spec.h"
#include "tactus/train/text_generator.h"

// The commands of the program. Results go to standard output, and failures are thrown.
namespace tactus {

struct Registry;

namespace detail {

void train_command(const RecipeSource& source, const Registry& registry,
                   const std::shared_ptr<World>& world);
/// Runs that command as several processes on this machine, and returns their exit status.
int train_in_processes(int count, const RecipeSource& source, const Registry& registry,
                       const std::shared_ptr<World>& world);

struct CheckRequest {
  bool json = false;
  /// These describe the machine that will train, where it is not this one.
  std::optional<int> processes;
  std::optional<double> gpu_gib, cpu_gib;
};
void check_command(const RecipeSource& given, const CheckRequest& request, const Registry& registry,
                   const std::shared_ptr<World>& world);
void prepare_command(const RecipeSource& source, const Registry& registry);

/// The texts that a command is given: as arguments, or in a file.
struct InputRequest {
  std::vector<std::string> texts;
  std::filesystem::path input;
  /// How to read `input`. What is left out is as its name and the model's recipe suggest.
  std::optional<FileFormat> format;
  std::vector<std::string> columns;
  std::optional<bool> header;
  bool chat = false;
  /// It was given `--format images`. A model that reads images needs no telling.
  bool has_images = false;
  /// Of images, only those under a folder of this name.
  std::optional<std::string> split;
  /// Columns to carry into the output.
  std::vector<std::string> kept;

  std::filesystem::path input_file() const { return input == "-" ? "/dev/stdin" : input; }
};

/// What a command that runs a model is given.
struct InferenceRequest : InputRequest {
  std::filesystem::path checkpoint;
  std::optional<Precision> precision;
};

struct EvalRequest : InferenceRequest {
  bool json = false;
  /// These are for `input`, as the keys of a dataset are.
  std::vector<std::string> labels;
  std::optional<std::string> label_separator;
  std::optional<std::string> only_label;
  std::optional<std::int64_t> max_length;
  /// The type of benchmark that `input` is, if it is one, and more of its keys.
  std::string benchmark;
  std::vector<std::string> choices;
  std::optional<std::int64_t> fewshot;
  std::filesystem::path fewshot_file;
  /// For a benchmark, also a recipe's: how many rows to score, and where to write their results.
  std::optional<std::int64_t> limit;
  std::filesystem::path output;
};
/// With an `input`, `source.path` is as for predict_command(). Returns the exit status.
int eval_command(const RecipeSource& source, const EvalRequest& request, const Registry& registry,
                 const std::shared_ptr<World>& world);

struct TokenizeRequest : InputRequest {
  bool json = false;
};
/// `source.path` may also be a checkpoint, a Hugging Face folder or a tokenizer's file.
void tokenize_command(const RecipeSource& source, const TokenizeRequest& request,
                      const Registry& registry);

struct PredictRequest : InferenceRequest {
  std::int64_t top = 5;
  bool json = false;
  std::filesystem::path output;
  bool embeddings = false;
  std::string pooling = "declared";
  /// The name of one of the model's prompts.
  std::optional<std::string> prompt;
};
/// `source.path` may also be a checkpoint or a Hugging Face folder.
void predict_command(const RecipeSource& source, PredictRequest request, const Registry& registry);

struct GenerateRequest : InferenceRequest {
  GenerationOptions options;
  std::optional<std::string> system;
  bool json = false;
};
/// `source.path` is as for predict_command().
void generate_command(const RecipeSource& source, const GenerateRequest& request,
                      const Registry& registry);
/// The user's turns are the lines of standard input.
void chat_command(const RecipeSource& source, const GenerateRequest& request,
                  const Registry& registry);

struct ConvertRequest {
  std::string source;
  std::filesystem::path checkpoint;
  std::filesystem::path destination;
  bool encoder_only = false;
  /// "fp32", "fp16", "bf16", or empty to keep each weight's.
  std::string dtype;
  std::filesystem::path config;
  std::filesystem::path vocab;
};
void convert_command(const ConvertRequest& request, const Registry& registry);

/// `only` names one table or type; empty means all.
std::string option_reference(const Registry& registry, const std::string& only, bool markdown);
/// Prints that, or with "recipes" the bundled recipes.
void list_command(const Registry& registry, const std::string& only, bool markdown);
/// What it takes as `only`.
std::vector<std::string> listable_names(const Registry& registry);

/// Writes a commented recipe for a task, by default to TASK.toml. It overwrites nothing.
void new_recipe_command(const std::string& task, std::filesystem::path file,
                        const Registry& registry);
/// Writes a CMake project with a callback, its test and a recipe. It overwrites nothing.
void new_plugin_command(const std::filesystem::path& folder, const Registry& registry);

struct ReportRequest {
  std::vector<std::filesystem::path> folders;
  std::filesystem::path page = "report.html";
  bool watch = false;
};
void report_command(const ReportRequest& request);

void doctor_command();

void checkpoint_list_command(const std::filesystem::path& folder);
void checkpoint_verify_command(const std::filesystem::path& folder);

}  // namespace detail
}  // namespace tactus
