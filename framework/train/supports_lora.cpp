#include "tactus/train/supports_lora.h"

#include "tactus/train/model.h"
#include "train/adapter.h"

namespace tactus::detail {

const Adapter* adapter_of(const Model& model) {
  const auto* const adaptable = dynamic_cast<const SupportsLora*>(&model);
  return adaptable != nullptr ? adaptable->adapter() : nullptr;
}

TensorMap without_base(const Model& model, TensorMap tensors) {
  if (const Adapter* const adapter = adapter_of(model)) {
    std::erase_if(tensors, [&](const auto& entry) { return !adapter->holds(entry.first); });
  }
  return tensors;
}

}  // namespace tactus::detail
