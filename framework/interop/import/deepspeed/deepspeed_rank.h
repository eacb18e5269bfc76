#pragma once

#include "interop/import/deepspeed/deepspeed_files.h"
#include "interop/import/deepspeed/zero_shards.h"
#include "interop/import/source.h"

namespace tactus::detail {

/// What one model-parallel rank of DeepSpeed had, with ZeRO's shares put together. Without model
/// parallelism that is the whole checkpoint.
class DeepSpeedRank final : public Source {
 public:
  /// Only the first rank lists the tied weights, so the others need it for as long as they live.
  DeepSpeedRank(const DeepSpeedFiles& files, const DeepSpeedRank* first);

  Format format() const override { return Format::DeepSpeed; }
  TensorMap weights() override;
  std::optional<ForeignProgress> progress() override;
  std::optional<AdamState> adam_state() override;

  const TorchFile& model_file() const { return model_; }
  const Pickled& root() const { return model_.root(); }

 private:
  void add_frozen_fragments(TensorMap& all);
  std::vector<Pickled::Member> aliases_in_module();
  void add_shared(TensorMap& all);

  std::vector<std::filesystem::path> model_files_;
  TorchFile model_;
  const Pickled* shared_;
  std::optional<ZeroShards> zero_;
};

}  // namespace tactus::detail
