#include "tactus/bert/pretrained.h"

#include <algorithm>
#include <format>

#include "tactus/checkpoint/manifest.h"
#include "tactus/core/log.h"
#include "tactus/core/strings.h"
#include "tactus/weights/safetensors.h"
#include "tactus/weights/weight_matching.h"

namespace tactus::bert {
namespace {

// The first BERTs were published with TensorFlow's names for LayerNorm's parameters.
std::string current_name(const std::string& name) {
  if (name.ends_with("LayerNorm.gamma")) return name.substr(0, name.rfind('.')) + ".weight";
  if (name.ends_with("LayerNorm.beta")) return name.substr(0, name.rfind('.')) + ".bias";
  return name;
}

}  // namespace

void load_pretrained(const Model& model, const std::filesystem::path& folder) {
  if (std::filesystem::exists(folder / detail::kManifestFile) &&
      std::filesystem::exists(folder / detail::kStateFile)) {
    detail::verify_checkpoint(folder);
  }
  const std::filesystem::path file = folder / detail::kWeightsFile;
  TensorMap stored;
  for (const auto& [name, tensor] : read_safetensors(file)) stored[current_name(name)] = tensor;

  // The decoder is tied, and positions are computed.
  const std::vector<std::string> redundant = {"cls.predictions.decoder.*", "*.position_ids"};
  const TensorMap weights = model.weights();
  const WeightMismatch mismatch = detail::compare_weights(weights, stored, redundant);
  const auto in_encoder = [](const std::string& name) { return name.starts_with("bert."); };
  if (!mismatch.misshapen.empty() || std::ranges::any_of(mismatch.missing, in_encoder)) {
    throw InputError(
        std::format("{} does not fit the model: {}", file.string(), mismatch.describe()));
  }
  detail::copy_weights(weights, stored);
  if (!mismatch.missing.empty()) {
    log::warning("newly initialised: {}", detail::brief_list(mismatch.missing));
  }
  if (!mismatch.unexpected.empty()) {
    log::info("Unused in {}: {}", file.string(), detail::brief_list(mismatch.unexpected));
  }
}

}  // namespace tactus::bert
