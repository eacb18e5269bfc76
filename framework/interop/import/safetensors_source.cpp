#include <ATen/core/Tensor.h>

#include <format>

#include "checkpoint/shard_files.h"
#include "core/json.h"
#include "interop/hub/model_files.h"
#include "interop/import/formats.h"
#include "tactus/checkpoint/manifest.h"
#include "tactus/core/errors.h"
#include "tactus/weights/safetensors.h"
#include "weights/lazy_tensor.h"

namespace tactus::detail {
namespace {

class SafetensorsSource final : public Source {
 public:
  explicit SafetensorsSource(std::filesystem::path file) : file_(std::move(file)) {}

  Format format() const override { return Format::Safetensors; }
  TensorMap weights() override { return read_safetensors(file_); }
  TensorMap lazy_weights() override { return read_safetensors_lazily(file_); }

 private:
  std::filesystem::path file_;
};

class ShardedSource final : public Source {
 public:
  explicit ShardedSource(std::filesystem::path index) : index_(std::move(index)) {
    for (const std::string& name : shards_named_in(index_)) {
      const std::filesystem::path shard = index_.parent_path() / name;
      if (!std::filesystem::is_regular_file(shard) || name.ends_with(".json")) {
        throw InputError(std::format("{}: the shard {} is missing", index_.string(), name));
      }
      shards_.push_back(shard);
    }
  }

  Format format() const override { return Format::Safetensors; }

  TensorMap weights() override { return materialized(lazy_weights()); }

  TensorMap lazy_weights() override {
    TensorMap all;
    for (const std::filesystem::path& shard : shards_) {
      all.merge(open_source(shard)->lazy_weights());
    }
    const nlohmann::json map = read_json_object(index_)["weight_map"];
    for (const auto& [name, shard] : map.items()) {
      if (all.contains(name)) continue;
      throw InputError(std::format("{}: {} is not in {}", index_.string(), name, json_line(shard)));
    }
    return all;
  }

 private:
  std::filesystem::path index_;
  std::vector<std::filesystem::path> shards_;
};

class CheckpointSource final : public Source {
 public:
  explicit CheckpointSource(std::filesystem::path folder) : folder_(std::move(folder)) {}

  Format format() const override { return Format::Safetensors; }
  TensorMap weights() override { return materialized(lazy_weights()); }
  TensorMap lazy_weights() override { return read_stored_tensors(folder_, kWeightsFile); }

 private:
  std::filesystem::path folder_;
};

}  // namespace

std::unique_ptr<Source> open_checkpoint(const std::filesystem::path& folder) {
  return std::make_unique<CheckpointSource>(folder);
}

std::unique_ptr<Source> open_safetensors(const std::filesystem::path& file) {
  return std::make_unique<SafetensorsSource>(file);
}

std::unique_ptr<Source> open_shards(const std::filesystem::path& index) {
  return std::make_unique<ShardedSource>(index);
}

}  // namespace tactus::detail
