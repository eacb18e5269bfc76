#include "tactus/train/module_files.h"

#include <torch/serialize/output-archive.h>

#include <algorithm>
#include <format>
#include <set>
#include <sstream>

#include "checkpoint/adapter_files.h"
#include "checkpoint/run_folder.h"
#include "checkpoint/shard_files.h"
#include "tactus/core/files.h"
#include "tactus/train/model.h"
#include "tactus/train/trainer.h"

namespace tactus {
namespace {

bool is_part_of(const Model& model, const torch::nn::Module& module) {
  return &module == &model ||
         std::ranges::any_of(model.modules(/*include_self=*/false),
                             [&](const auto& each) { return each.get() == &module; });
}

// As checkpoints have them, where a tied weight is under its first name only.
TensorMap weights_under(const std::string& prefix, const torch::nn::Module& module) {
  TensorMap weights;
  std::set<const void*> seen;
  for (const auto& named : {module.named_parameters(), module.named_buffers()}) {
    for (const auto& each : named) {
      if (each.value().defined() && seen.insert(each.value().unsafeGetTensorImpl()).second) {
        weights[prefix + each.key()] = each.value();
      }
    }
  }
  return weights;
}

}  // namespace

void save_module(Trainer& trainer, const torch::nn::Module& module,
                 const std::filesystem::path& file) {
  const State& state = trainer.state();
  if (!is_part_of(state.model(), module)) {
    throw InputError(
        std::format("{}: the module is no part of the Trainer's model", file.string()));
  }
  if (state.is_model_sharded()) {
    throw InputError(std::format(
        "{}: no process has the whole of a sharded model; use load_module() and torch::save()",
        file.string()));
  }
  std::ostringstream bytes;
  trainer.infer([&](Model& /*model*/) {
    torch::serialize::OutputArchive archive;
    module.save(archive);
    archive.save_to(bytes);
  });
  if (state.rank() == 0) detail::write_file_atomically(file, bytes.view());
}

void load_module(torch::nn::Module& module, const std::filesystem::path& checkpoint,
                 const std::string& name) {
  const std::filesystem::path folder =
      detail::RunFolder(checkpoint).locate(std::filesystem::absolute(checkpoint));
  detail::verify_checkpoint(folder);
  if (std::filesystem::exists(folder / detail::kAdapterWeightsFile)) {
    throw InputError(folder.string() +
                     ": it holds only an adapter; merge that with `tactus convert`");
  }
  const std::string prefix = name.empty() ? "" : name + ".";
  const TensorMap weights = weights_under(prefix, module);
  TensorMap stored = detail::read_stored_tensors(folder, detail::kWeightsFile);
  const auto is_its = [&](const auto& entry) { return entry.first.starts_with(prefix); };
  // If none is, the message had better list them all.
  if (std::ranges::any_of(stored, is_its)) std::erase_if(stored, std::not_fn(is_its));
  const WeightMismatch mismatch = detail::compare_weights(weights, stored);
  if (!mismatch.empty()) {
    throw InputError(std::format("{} does not fit the module: {}",
                                 (folder / detail::kWeightsFile).string(), mismatch.describe()));
  }
  detail::copy_weights(weights, stored);
}

}  // namespace tactus
