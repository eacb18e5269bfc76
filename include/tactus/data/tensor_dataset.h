#pragma once

#include <ATen/core/Tensor.h>

#include <filesystem>
#include <vector>

#include "tactus/config/options.h"
#include "tactus/core/maps.h"
#include "tactus/data/dataset.h"

namespace tactus {

/// The options of TensorDataset.
struct TensorDatasetOptions {
  std::vector<std::filesystem::path> files;

  void declare(OptionSet& options);
};

/// Tensors in memory, each with a row for every sample. Batches have them under the same names.
class TensorDataset final : public Dataset {
 public:
  using Options = TensorDatasetOptions;

  explicit TensorDataset(TensorMap tensors);
  /// The rows of safetensors files, one file after another.
  explicit TensorDataset(const Options& options);

  std::int64_t size() const override { return tensors_.begin()->second.size(0); }
  Batch load(std::span<const std::int64_t> indices) const override;
  std::string fingerprint() const override { return fingerprint_; }

 private:
  TensorMap tensors_;
  std::string fingerprint_;
};

}  // namespace tactus
