// Under model parallelism each rank's files hold a model of their own, whose tensors are parts or
// copies of the whole one's.
#include <format>

#include "interop/import/deepspeed/deepspeed_rank.h"
#include "interop/import/deepspeed/split_rules.h"
#include "interop/import/formats.h"
#include "tactus/core/errors.h"

namespace tactus::detail {
namespace {

namespace fs = std::filesystem;
using Ranks = std::vector<std::unique_ptr<DeepSpeedRank>>;

void check_saved_together(const fs::path& folder, const Ranks& ranks) {
  const std::int64_t found = std::ssize(ranks);
  const std::int64_t steps = ranks[0]->root()["global_steps"].integer;
  for (const auto& rank : ranks) {
    const std::int64_t saved = rank->root()["mp_world_size"].whole_number().value_or(found);
    if (saved > found) {
      throw InputError(std::format(
          "{}: it was saved by {} model-parallel ranks, and the files of mp_rank_{:02} are missing",
          folder.string(), saved, found));
    }
    if (found == 1) return;
    // Under ZeRO 3, experts have no files of their own to be told by.
    if (!rank->root()["ds_autoep_layers"].items.empty()) {
      rank->model_file().fail("it is also split by expert parallelism, which Tactus cannot merge");
    }
    if (saved < found) {
      rank->model_file().fail(std::format(
          "its mp_world_size is {}, and its folder has the files of {} ranks", saved, found));
    }
    if (const std::int64_t own = rank->root()["global_steps"].integer; own != steps) {
      rank->model_file().fail(
          std::format("it was saved at step {}, and the first rank's at {}", own, steps));
    }
  }
}

// The names of each tensor. Tied ones have the same memory on every rank.
std::vector<std::vector<std::string>> tied_names(const std::vector<TensorMap>& ranks) {
  using Place = std::tuple<const void*, std::vector<std::int64_t>, std::vector<std::int64_t>>;
  std::map<std::vector<Place>, std::size_t> indices;
  std::vector<std::vector<std::string>> names;
  for (const auto& [name, first] : ranks[0]) {
    std::vector<Place> places;
    for (const TensorMap& rank : ranks) {
      const at::Tensor& part = rank.at(name);
      places.emplace_back(part.const_data_ptr(), part.sizes().vec(), part.strides().vec());
    }
    const auto [found, is_new] = indices.try_emplace(places, names.size());
    (is_new || first.numel() == 0 ? names.emplace_back() : names[found->second]).push_back(name);
  }
  return names;
}

class ModelParallelSource final : public Source {
 public:
  ModelParallelSource(Ranks ranks, WholeWeights whole)
      : ranks_(std::move(ranks)), whole_(std::move(whole)) {}

  Format format() const override { return Format::DeepSpeed; }

  TensorMap weights() override {
    const SplitRules rules = read_rules();
    std::vector<TensorMap> ranks;
    for (const auto& rank : ranks_) ranks.push_back(rank->weights());
    check_alike(ranks, "");
    TensorMap all;
    std::map<std::string, Joiner> joiners;
    for (const std::vector<std::string>& names : tied_names(ranks)) {
      Joiner join;
      const at::Tensor whole = joined(ranks, names[0], "", [&](const Parts& parts) {
        join = rules.joiner_of(names, parts);
        return join(parts);
      });
      for (const std::string& name : names) {
        all[name] = whole;
        joiners[name] = join;
      }
    }
    joiners_ = std::move(joiners);
    return all;
  }

  std::optional<ForeignProgress> progress() override {
    std::optional<ForeignProgress> progress = ranks_[0]->progress();
    if (progress) progress->user_state.erase("universal_checkpoint_info");
    return progress;
  }

  std::optional<AdamState> adam_state() override {
    // Moments are split as their weights are, which their own values may not show.
    if (joiners_.empty()) weights();
    std::vector<TensorMap> means;
    std::vector<TensorMap> variances;
    AdamState state;
    for (const auto& rank : ranks_) {
      AdamState own = rank->adam_state().value_or(AdamState());
      if (means.empty()) state.steps = own.steps;
      if (own.steps != state.steps) {
        rank->model_file().fail("its optimizer has not taken the same steps as the first rank's");
      }
      means.push_back(std::move(own.means));
      variances.push_back(std::move(own.variances));
    }
    state.means = joined_moments(std::move(means), "exp_avg of ");
    state.variances = joined_moments(std::move(variances), "exp_avg_sq of ");
    return state.means.empty() ? std::nullopt : std::optional(std::move(state));
  }

 private:
  SplitRules read_rules() const {
    try {
      return {ranks_[0]->root(), whole_};
    } catch (const Malformed& error) {
      ranks_[0]->model_file().fail(
          std::format("cannot read its universal_checkpoint_info: {}", error.what()));
    }
  }

  // `kind` is what messages put before a name.
  void check_alike(const std::vector<TensorMap>& ranks, std::string_view kind) const {
    for (std::size_t rank = 1; rank < ranks.size(); ++rank) {
      for (const auto& [one, other] : {std::pair<std::size_t, std::size_t>(0, rank), {rank, 0}}) {
        for (const auto& [name, part] : ranks[one]) {
          const auto found = ranks[other].find(name);
          if (found != ranks[other].end() && found->second.dtype() == part.dtype()) continue;
          ranks_[other]->model_file().fail(
              std::format("it has no {}{} of the type that mp_rank_{:02} has", kind, name, one));
        }
      }
    }
  }

  at::Tensor joined(std::vector<TensorMap>& ranks, const std::string& name, std::string_view kind,
                    const Joiner& join) const {
    Parts parts;
    for (TensorMap& rank : ranks) parts.push_back(std::move(rank.at(name)));
    try {
      return join(parts);
    } catch (const Malformed& error) {
      ranks_[0]->model_file().fail(std::format("cannot merge {}{} from {} model-parallel ranks: {}",
                                               kind, name, ranks.size(), error.what()));
    }
  }

  TensorMap joined_moments(std::vector<TensorMap> ranks, std::string_view kind) const {
    check_alike(ranks, kind);
    TensorMap all;
    for (const auto& [name, first] : ranks[0]) {
      if (!joiners_.contains(name)) {
        ranks_[0]->model_file().fail(
            std::format("it has the {}{}, but no such weight", kind, name));
      }
      all[name] = joined(ranks, name, kind, joiners_.at(name));
    }
    return all;
  }

  Ranks ranks_;
  WholeWeights whole_;
  std::map<std::string, Joiner> joiners_;
};

}  // namespace

std::unique_ptr<Source> open_deepspeed(const fs::path& folder, const WholeWeights& whole) {
  Ranks ranks;
  for (const DeepSpeedFiles& files : deepspeed_files_in(folder)) {
    ranks.push_back(
        std::make_unique<DeepSpeedRank>(files, ranks.empty() ? nullptr : ranks[0].get()));
  }
  check_saved_together(folder, ranks);
  if (ranks.size() == 1) return std::move(ranks[0]);
  return std::make_unique<ModelParallelSource>(std::move(ranks), whole);
}

}  // namespace tactus::detail
