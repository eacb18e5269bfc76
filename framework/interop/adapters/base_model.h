#pragma once

#include <filesystem>
#include <string>

#include "tactus/core/maps.h"
#include "tactus/pretrained/model_source.h"

namespace tactus::detail {

/// The model that an adapter was trained on.
struct BaseModel {
  /// On the hub, or a path.
  std::string name;
  /// On the hub. Tactus writes a commit.
  std::string revision;
  /// Of its weights. Empty if another program wrote the adapter.
  std::string checksum;

  /// Names what `from` is at present, in a way that does not move with a branch or a run.
  static BaseModel pinned(const ModelSource& from, std::string checksum);

  std::string to_string() const { return revision.empty() ? name : name + "@" + revision; }
  /// Where to get it. Throws an InputError about `adapter` if that is a path with nothing at it.
  ModelSource source(const std::filesystem::path& adapter) const;
  /// Whether it was pinned from `from`, which may have moved on since.
  bool is_version_of(const ModelSource& from) const;
  /// Throws an InputError about `adapter` if `other` has other weights.
  void check_same(const BaseModel& other, const std::filesystem::path& adapter) const;
};

/// Of the tensors as they are stored; docs/reference/checkpoint-format.md.
std::string checksum_of_weights(const TensorMap& weights);

}  // namespace tactus::detail
