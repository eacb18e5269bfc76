#include "tactus/pretrained/model_source.h"

#include <algorithm>
#include <format>
#include <map>
#include <mutex>

#include "config/bundled_recipes.h"
#include "config/paths.h"
#include "core/bucket_address.h"
#include "core/strings.h"
#include "interop/hub/bucket_model.h"
#include "interop/hub/hub.h"
#include "interop/hub/model_files.h"
#include "tactus/core/errors.h"
#include "tactus/pretrained/sentence_transformers.h"

namespace tactus::detail {
namespace {

namespace fs = std::filesystem;

// A TensorFlow checkpoint goes by the common beginning of its files' names.
bool is_on_disk(const fs::path& path) {
  std::error_code unreadable;
  return fs::exists(path, unreadable) || fs::exists(path.string() + ".index", unreadable);
}

// A mistyped path should not be sent to the hub.
bool looks_like_path(const fs::path& text, const fs::path& folder) {
  return is_on_disk(folder / *text.begin()) ||
         matches_any({".bin", ".ckpt", ".index", ".json", ".pt", ".pth", ".safetensors"},
                     text.extension());
}

// False if the model is no adapter. Its weights are small, and tell how many classes it has.
bool fetch_adapter(HubModel& model) {
  if (!model.fetch(kAdapterConfigFile)) return false;
  for (const char* const file : {kBaseChecksumFile, kMergedConfigFile}) model.fetch(file);
  return std::ranges::any_of(kAdapterWeightFiles,
                             [&](const char* file) { return model.fetch(file); });
}

// The config, the tokenizer and the weights must all be of one commit.
HubModel pinned_model(const std::string& name) {
  static std::mutex mutex;
  static std::map<fs::path, HubModel> pinned;
  const std::scoped_lock lock(mutex);
  HubModel model(name);
  const fs::path key = model.folder().parent_path() / name;
  if (pinned.contains(key)) return pinned.at(key);
  model.pin_commit();
  for (const char* const file : kDescriptionFiles) model.fetch(file);
  ModelDescription description;
  add_description(description, model.folder());
  fetch_adapter(model);
  for (const std::string& file : module_configs(description)) model.fetch(file);
  return pinned.emplace(key, model).first->second;
}

void fetch_weights(HubModel& model, const std::string& name) {
  if (is_adapter(model.folder())) return;
  for (const char* const file : kUsualWeightFiles) {
    if (!model.fetch(file)) continue;
    if (!std::string_view(file).ends_with(".json")) return;
    for (const std::string& shard : shards_named_in(model.folder() / file)) {
      if (model.fetch(shard)) continue;
      throw InputError(std::format("{}: {} is neither in the cache nor to be had", name, shard));
    }
    return;
  }
  if (fetch_adapter(model)) return;
  throw InputError(name + ": it has no model.safetensors or pytorch_model.bin, or none is cached");
}

}  // namespace

ModelSource ModelSource::parse(const std::string& text, const fs::path& folder) {
  ModelSource source;
  if (is_bucket_address(text)) {
    source.path_ = BucketAddress::parse(text).to_string();
  } else if (HubModel::is_name(text) && !looks_like_path(text, folder)) {
    refuse_recipe_as_model(text);
    source.hub_name_ = text;
  } else {
    source.path_ = folder / text;
  }
  return source;
}

bool ModelSource::is_in_bucket() const { return is_bucket_address(path_); }

bool ModelSource::is_at_hand() const {
  if (is_in_bucket()) return BucketModel::is_cached(path_);
  return is_on_hub() ? HubModel(hub_name_).is_cached() : is_on_disk(path_);
}

fs::path ModelSource::locate(Need need) const {
  if (is_in_bucket()) return BucketModel::fetch(path_).copy;
  if (!is_on_hub()) return path_;
  HubModel model = pinned_model(hub_name_);
  if (need == Need::Weights) fetch_weights(model, hub_name_);
  return model.folder();
}

std::optional<fs::path> ModelSource::find(const std::string& file) const {
  if (is_on_hub()) pinned_model(hub_name_).fetch(file);
  const fs::path place = locate(Need::Description);
  const fs::path path = (fs::is_directory(place) ? place : place.parent_path()) / file;
  return fs::is_regular_file(path) ? std::optional(path) : std::nullopt;
}

template <>
std::string OptionType<ModelSource>::name() {
  return "path or hub name";
}

template <>
ModelSource OptionType<ModelSource>::read(const Value& value) {
  const std::string text = OptionType<std::string>::read(value);
  if (text.empty()) fail_expecting("a path or a hub name", value);
  return ModelSource::parse(expand_path(text), value.where.folder);
}

template <>
std::optional<Value> OptionType<ModelSource>::write(const ModelSource& field) {
  if (field.is_on_hub()) return Value{field.to_string()};
  return OptionType<fs::path>::write(field.to_string());
}

}  // namespace tactus::detail
