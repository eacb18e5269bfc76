#pragma once

#include <utility>

#include "interop/adapters/adapter_config.h"
#include "train/adapter.h"

namespace tactus::detail {

/// A LoRA adapter, stored as PEFT stores one.
class PeftAdapter final : public Adapter {
 public:
  explicit PeftAdapter(AdapterConfig config) : config_(std::move(config)) {}

  bool holds(const std::string& weight) const override { return config_.holds(weight); }
  std::string stored_name(const std::string& weight) const override;
  void describe(FileMap& files) const override;
  TensorMap read(const Model& model, const std::filesystem::path& source) const override;

  std::string base_checksum() const override { return config_.base.checksum; }
  void keep_base_for(const RunFolder& run) const override;

 private:
  AdapterConfig config_;
};

}  // namespace tactus::detail
