#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tactus/config/options.h"
#include "tactus/train/model.h"
#include "tactus/train/model_features.h"
#include "tactus/train/module_files.h"

namespace tactus {

namespace detail {
class ScriptNetwork;
}

/// A scripted module's file, its inputs and its loss.
struct TorchScriptOptions {
  /// Which loss compares the output with the target.
  enum class Loss : std::uint8_t {
    Module,
    CrossEntropy,
    BinaryCrossEntropy,
    MeanSquaredError,
    MeanAbsoluteError
  };

  std::filesystem::path file;
  std::vector<std::string> inputs;
  std::string target = "labels";
  Loss loss = Loss::Module;

  void declare(OptionSet& options);
};

/// A module that torch.jit.save wrote, under its own names. Each checkpoint has it as module.pt.
class TorchScriptModel final : public Model, public SmoothsLabels, public ExportsWeights {
 public:
  using Options = TorchScriptOptions;
  static constexpr const char* kExportedFile = "module.pt";

  /// A module that is frozen, or whose mode a trace has fixed, is an InputError.
  explicit TorchScriptModel(const Options& options);

  /// What forward() returns is "logits". Of a tuple the first is, and the others are "1", "2" and
  /// so on. A dict keeps its keys.
  TensorMap forward(const Batch& batch) override;
  std::vector<double> loss_weights(const Batch& batch) const override;
  std::vector<at::Tensor> loss(const Batch& batch, TensorMap& outputs) override;
  Metrics metrics() const override;

  void set_label_smoothing(double share) override;
  FileMap exported(const TensorMap& weights) const override;

  using Model::to;
  void to(c10::Device device, bool non_blocking = false) override;

 private:
  at::Tensor input(const Batch& batch, const std::string& name) const;
  at::Tensor own_loss(const Batch& batch, const TensorMap& outputs);

  Options options_;
  std::shared_ptr<detail::ScriptNetwork> network_;
  std::vector<c10::Argument> forward_arguments_;
  std::vector<c10::Argument> loss_arguments_;
  at::ScalarType float_type_ = at::kFloat;
  double label_smoothing_ = 0;
};

}  // namespace tactus
