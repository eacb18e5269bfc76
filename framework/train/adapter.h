#pragma once

#include <filesystem>
#include <string>

#include "tactus/train/supports_lora.h"

namespace tactus::detail {

class RunFolder;

/// The few weights that train on top of a frozen base, and that checkpoints hold in its place.
class Adapter {
 public:
  virtual ~Adapter() = default;

  /// Whether a weight of the model is the adapter's, and not the base's.
  virtual bool holds(const std::string& weight) const = 0;
  /// What a checkpoint calls such a weight.
  virtual std::string stored_name(const std::string& weight) const = 0;
  /// Makes the files that describe the whole model those of an adapter.
  virtual void describe(FileMap& files) const = 0;
  /// The weights of a stored adapter, scaled to have the effect that they had. A whole model, or an
  /// adapter of another base, is an InputError.
  virtual TensorMap read(const Model& model, const std::filesystem::path& source) const = 0;

  virtual std::string base_checksum() const = 0;
  /// Keeps the base from being rotated away while this run needs it.
  virtual void keep_base_for(const RunFolder& run) const = 0;
};

}  // namespace tactus::detail
