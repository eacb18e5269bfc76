#include "checkpoint/shard_files.h"

#include <format>
#include <map>
#include <utility>
#include <vector>

#include "core/strings.h"
#include "tactus/checkpoint/manifest.h"
#include "tactus/weights/safetensors.h"

namespace tactus::detail {
namespace {

namespace fs = std::filesystem;

std::string prefix_for(std::string_view file) { return fs::path(file).stem().string() + "/"; }

std::string shape_text(const Shape& numbers) {
  std::vector<std::string> texts;
  texts.reserve(numbers.size());
  for (const std::int64_t number : numbers) texts.push_back(std::to_string(number));
  return join(texts, ",");
}

// What is no number becomes -1, which fits no tensor.
Shape parse_shape(const std::string& text) {
  Shape numbers;
  if (text.empty()) return numbers;
  for (const std::string& each : split(text, ',')) {
    numbers.push_back(parse_integer(each).value_or(-1));
  }
  return numbers;
}

void add_shards(const fs::path& shard_file, const std::string& prefix,
                std::map<std::string, std::vector<Shard>>& shards) {
  for (const auto& [key, tensor] : read_safetensors_lazily(shard_file)) {
    if (!key.starts_with(prefix)) continue;
    const std::size_t at = key.rfind('@');
    const std::size_t slash = key.rfind('/');
    if (at == std::string::npos || slash < at) {
      throw InputError(std::format("{}: {} does not say where in its tensor it lies",
                                   shard_file.string(), excerpt(key)));
    }
    shards[key.substr(prefix.size(), at - prefix.size())].push_back(
        {parse_shape(key.substr(slash + 1)), parse_shape(key.substr(at + 1, slash - at - 1)),
         tensor});
  }
}

}  // namespace

std::string shard_file_name(int rank) {
  return std::format("{}{:05}.safetensors", kShardFilePrefix, rank);
}

std::string shard_key(std::string_view file, std::string_view tensor, const Shard& shard) {
  return std::format("{}{}@{}/{}", prefix_for(file), tensor, shape_text(shard.offset),
                     shape_text(shard.whole));
}

TensorMap read_stored_tensors(const fs::path& checkpoint, std::string_view file) {
  const Manifest manifest = read_manifest(checkpoint);
  TensorMap tensors;
  if (!manifest.is_sharded() || manifest.files.contains(std::string(file))) {
    tensors = read_safetensors_lazily(checkpoint / file);
  }
  std::map<std::string, std::vector<Shard>> shards;
  for (const auto& [name, record] : manifest.files) {
    if (name.starts_with(kShardFilePrefix)) add_shards(checkpoint / name, prefix_for(file), shards);
  }
  for (auto& [name, of_one] : shards) {
    if (!make_a_whole(of_one)) {
      throw InputError(std::format("{}: the shards of {} do not have each of its elements once",
                                   checkpoint.string(), name));
    }
    tensors[name] = assembled(std::move(of_one));
  }
  return tensors;
}

}  // namespace tactus::detail
