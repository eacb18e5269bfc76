#include "interop/adapters/base_model.h"

#include <ATen/core/Tensor.h>

#include <format>

#include "checkpoint/holds.h"
#include "core/checksum.h"
#include "interop/hub/bucket_model.h"
#include "interop/import/source.h"
#include "tactus/core/errors.h"
#include "weights/lazy_tensor.h"

namespace tactus::detail {
namespace {

namespace fs = std::filesystem;

std::string repository_of(const ModelSource& on_hub) {
  const std::string name = on_hub.to_string();
  return name.substr(0, name.find('@'));
}

}  // namespace

BaseModel BaseModel::pinned(const ModelSource& from, std::string checksum) {
  if (from.is_in_bucket()) {
    return {.name = BucketModel::fetch(from.to_string()).address, .checksum = std::move(checksum)};
  }
  const fs::path place = from.locate(ModelSource::Need::Description);
  // The hub's cache names each snapshot after its commit.
  if (from.is_on_hub()) return {repository_of(from), place.filename(), std::move(checksum)};
  return {
      .name = fs::is_directory(place) ? fs::canonical(source_folder(from)) : fs::absolute(place),
      .checksum = std::move(checksum)};
}

ModelSource BaseModel::source(const fs::path& adapter) const {
  if (name.empty()) {
    throw InputError(adapter.string() + ": the adapter has no base_model_name_or_path");
  }
  if (ModelSource stored{name}; stored.is_in_bucket()) {
    if (!fs::exists(spare_base_of(adapter))) return stored;
    try {
      stored.locate(ModelSource::Need::Description);
      return stored;
    } catch (const InputError&) {
      // The mirror has rotated it away.
      return {spare_base_of(adapter)};
    }
  }
  // PEFT keeps a path as it was typed, so it may be meant from here or from the adapter.
  for (const fs::path& place : {fs::path(name), adapter / name, spare_base_of(adapter)}) {
    if (ModelSource local(place); local.is_at_hand()) return local;
  }
  if (ModelSource remote = ModelSource::parse(to_string()); remote.is_on_hub()) return remote;
  throw InputError(
      std::format("{}: the adapter needs its base {}, which is not there", adapter.string(), name));
}

bool BaseModel::is_version_of(const ModelSource& from) const {
  if (from.is_on_hub()) return name == repository_of(from);
  if (from.is_in_bucket()) return name.starts_with(from.to_string() + '/');
  return name.starts_with((fs::weakly_canonical(from.to_string()) / "").string());
}

void BaseModel::check_same(const BaseModel& other, const fs::path& adapter) const {
  if (checksum.empty() || checksum == other.checksum) return;
  throw InputError(std::format(
      "{}: the adapter was trained on another base: it needs {} with the checksum {}, and the "
      "weights in {} have {}",
      adapter.string(), to_string(), checksum, other.to_string(), other.checksum));
}

std::string checksum_of_weights(const TensorMap& weights) {
  Checksum checksum;
  for (const auto& [name, weight] : weights) {
    checksum.add(name);
    for_each_piece(weight, [&](std::int64_t /*first*/, const at::Tensor& rows) {
      const at::Tensor dense = rows.contiguous();
      checksum.add({static_cast<const char*>(dense.const_data_ptr()), dense.nbytes()});
    });
  }
  return checksum.hex();
}

}  // namespace tactus::detail
