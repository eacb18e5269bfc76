#include "core/strings.h"
#include "formats/tensorflow_bundle.h"
#include "interop/import/formats.h"
#include "weights/tensor_reading.h"

namespace tactus::detail {
namespace {

bool belongs_to_optimizer(const std::string& part) {
  return matches_any({"adam_m", "adam_v", "Adam", "Adam_1", "AdamWeightDecayOptimizer*",
                      "LAMBOptimizer*", "beta[12]_power", "global_step", "good_steps", "bad_steps",
                      "*loss_scale", "accum*", ".OPTIMIZER_SLOT", "save_counter"},
                     part);
}

class TensorFlowSource final : public Source {
 public:
  explicit TensorFlowSource(const std::filesystem::path& index) : bundle_(index) {}

  Format format() const override { return Format::TensorFlow; }

  // With PyTorch's conventions: "layer_0/dense/kernel" becomes "layer.0.dense.weight".
  TensorMap weights() override {
    bundle_.check_extents();
    TensorMap all;
    for (const TensorFlowBundle::Variable& variable : bundle_.variables()) {
      std::vector<std::string> parts = split(variable.name, '/');
      if (std::ranges::any_of(parts, belongs_to_optimizer)) continue;
      at::Tensor tensor = empty_tensor(variable.layout);
      bundle_.read(variable, bytes_of(tensor));
      if (parts.back() == "kernel" && tensor.dim() == 2) {
        parts.back() = "weight";
        tensor = tensor.t();
      }
      for (std::string& part : parts) {
        if (matches("layer_[0-9]*", part)) part[part.find('_')] = '.';
      }
      all[join(parts, ".")] = tensor;
    }
    return all;
  }

 private:
  TensorFlowBundle bundle_;
};

}  // namespace

std::unique_ptr<Source> open_tensorflow(const std::filesystem::path& index) {
  return std::make_unique<TensorFlowSource>(index);
}

}  // namespace tactus::detail
