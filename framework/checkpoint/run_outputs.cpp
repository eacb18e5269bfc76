#include "checkpoint/run_outputs.h"

#include <fstream>

#include "core/strings.h"
#include "tactus/core/files.h"
#include "tactus/core/log.h"

namespace tactus::detail {

RunOutputs::RunOutputs(const std::filesystem::path& run_dir) {
  std::ifstream file(run_dir / kOutputsFile);
  for (std::string line; std::getline(file, line);) recorded_.insert(line);
}

bool RunOutputs::contains(const std::string& name) const {
  return recorded_.contains(name) ||
         matches_any({kOutputsFile, "run.json", "recipe.toml", "history.jsonl", "metrics.jsonl",
                      "train.log", "train-rank-[0-9]*.log", "*events.out.tfevents.*.tactus",
                      "traces/batch-[0-9]*.json", "mlflow/*/queue.jsonl", "mlflow/*/sent.json",
                      "mlflow/*/file-[0-9]*", "logged_images/*.png"},
                     name);
}

void record_output(const std::filesystem::path& run_dir, const std::filesystem::path& file) {
  if (run_dir.empty()) return;
  try {
    const std::filesystem::path name = std::filesystem::relative(file, run_dir);
    if (name.empty() || *name.begin() == ".." || RunOutputs(run_dir).contains(name)) return;
    File(run_dir / kOutputsFile, File::Mode::Append).write(name.string() + '\n');
  } catch (const std::runtime_error& error) {
    log::warning("{}; a mirror of the run will lack {}", error.what(), file.string());
  }
}

}  // namespace tactus::detail
