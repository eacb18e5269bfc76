#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tactus/core/maps.h"

namespace tactus {

class Model;
namespace detail {
class Adapter;
}

/// How frozen matrices are held. `Auto` is bf16 in a bf16 run on a GPU, and otherwise for each
/// matrix that loses nothing by it.
enum class FrozenWeights : std::uint8_t { Auto, Bf16, Fp32 };

/// The rank, the scale and the targets of a LoRA adapter.
struct LoraSettings {
  std::int64_t rank = 8;
  /// The update B × A is multiplied by alpha / rank.
  double alpha = 16;
  /// Ends of the paths of Linears. If it is empty, all those of the backbone.
  std::vector<std::string> targets;
  FrozenWeights frozen_weights = FrozenWeights::Auto;
  /// Those whose rows train, besides the added ones. By default, the markers that need it.
  std::optional<std::vector<std::string>> tokens;
};

/// What a Model can also derive from, so that the algorithm `lora` can change it.
class SupportsLora {
 public:
  virtual ~SupportsLora() = default;
  /// Throws an InputError if add_adapter() would.
  virtual void check_adapter(const LoraSettings& settings) const = 0;
  /// Freezes the pretrained weights for good, and adds the factors. Repeating it does nothing.
  virtual void add_adapter(const LoraSettings& settings) = 0;
  /// Null until then.
  virtual const detail::Adapter* adapter() const = 0;
};

namespace detail {

/// Null for a model that is trained whole.
const Adapter* adapter_of(const Model& model);

/// Of the model's tensors, those that a run optimizes, shares and saves: all, or with an adapter
/// its factors and the modules that it saves whole. A parameter that is frozen in any other way
/// stays, since it may thaw.
TensorMap without_base(const Model& model, TensorMap tensors);

}  // namespace detail
}  // namespace tactus
