#include "interop/import/deepspeed/deepspeed_files.h"

#include <algorithm>
#include <format>

#include "core/glob.h"
#include "core/strings.h"
#include "tactus/core/errors.h"

namespace tactus::detail {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> in_order_of_rank(const fs::path& folder, const std::string& pattern) {
  std::vector<fs::path> files = entries_matching(folder, pattern.c_str());
  std::ranges::sort(files, {},
                    [](const fs::path& file) { return std::pair(file.native().size(), file); });
  for (std::size_t rank = 0; rank < files.size(); ++rank) {
    if (matches(std::format("*_rank_{}_mp*", rank), files[rank].filename())) continue;
    throw InputError(
        std::format("{}: the {} of rank {} is missing", folder.string(), pattern, rank));
  }
  return files;
}

std::int64_t model_parallel_rank_of(const fs::path& file) {
  constexpr std::string_view kMark = "mp_rank_";
  const std::string name = file.filename();
  const std::size_t mark = name.find(kMark);
  if (mark != std::string::npos && !matches_any({"layer_*", "exp*"}, name)) {
    if (const auto rank = parse_integer(split(name.substr(mark + kMark.size()), '_')[0])) {
      return *rank;
    }
  }
  throw InputError(file.string() +
                   ": the weights are split by pipeline or expert parallelism, which Tactus cannot "
                   "merge; merge them with the program that trained them");
}

DeepSpeedFiles files_of_rank(const fs::path& folder, std::int64_t rank) {
  const std::string model = std::format("mp_rank_{:02}_model_states.pt", rank);
  DeepSpeedFiles files{
      fs::exists(folder / model) ? std::vector{folder / model}
                                 : in_order_of_rank(folder, "zero_pp_*_" + model),
      in_order_of_rank(folder, std::format("*_mp_rank_{:02}_optim_states.pt", rank))};
  if (!files.models.empty()) return files;
  throw InputError(std::format("{}: the *{} of model-parallel rank {} is missing", folder.string(),
                               model, rank));
}

}  // namespace

std::vector<DeepSpeedFiles> deepspeed_files_in(const fs::path& folder) {
  std::int64_t last = 0;
  for (const fs::path& file : entries_matching(folder, "*_states.pt")) {
    last = std::max(last, model_parallel_rank_of(file));
  }
  std::vector<DeepSpeedFiles> ranks;
  std::size_t shards = 0;
  for (std::int64_t rank = 0; rank <= last; ++rank) {
    ranks.push_back(files_of_rank(folder, rank));
    shards = std::max(shards, ranks.back().optimizers.size());
  }
  // A rank without any would give its rounded weights, beside the others' exact ones.
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    if (ranks[rank].optimizers.size() == shards) continue;
    throw InputError(std::format("{}: *zero_pp_rank_{}_mp_rank_{:02}_optim_states.pt is missing",
                                 folder.string(), ranks[rank].optimizers.size(), rank));
  }
  return ranks;
}

}  // namespace tactus::detail
