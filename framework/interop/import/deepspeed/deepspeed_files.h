#pragma once

#include <filesystem>
#include <vector>

// A tag's folder has mp_rank_NN_model_states.pt for each model-parallel rank, or in ZeRO's stage 3
// one such file for each data-parallel rank of it. With ZeRO it also has an *_optim_states.pt for
// each of those.
namespace tactus::detail {

/// The files of one model-parallel rank, each kind in the order of the data-parallel ranks.
struct DeepSpeedFiles {
  std::vector<std::filesystem::path> models;
  std::vector<std::filesystem::path> optimizers;
};

/// For each model-parallel rank. A gap, and the files of pipelines and experts, are an InputError.
std::vector<DeepSpeedFiles> deepspeed_files_in(const std::filesystem::path& folder);

}  // namespace tactus::detail
