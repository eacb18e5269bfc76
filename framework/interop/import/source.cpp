#include "interop/import/source.h"

#include <algorithm>
#include <format>

#include "checkpoint/run_folder.h"
#include "core/glob.h"
#include "core/mapped_file.h"
#include "core/strings.h"
#include "core/text_file.h"
#include "formats/tensorflow_bundle.h"
#include "interop/adapters/adapter_folder.h"
#include "interop/hub/model_files.h"
#include "interop/import/formats.h"
#include "tactus/core/errors.h"

namespace tactus::detail {
namespace {

namespace fs = std::filesystem;

using Opener = std::unique_ptr<Source> (*)(const fs::path&);

Opener opener_by_content(const fs::path& file) {
  if (!fs::is_regular_file(file)) return nullptr;
  const MappedFile mapped(file);
  const std::string_view bytes = mapped.bytes();
  // A safetensors header is shorter than 4 GB, and may have any first byte.
  if (bytes.size() > 8 && bytes.substr(4).starts_with(std::string_view("\0\0\0\0{", 5))) {
    return open_safetensors;
  }
  if (TensorFlowBundle::is_index(file)) return open_tensorflow;
  if (bytes.starts_with("PK\3\4") || bytes.starts_with('\x80')) return open_torch;
  return nullptr;
}

Opener opener_of_file(const fs::path& file) {
  if (file.extension() == ".index") return open_tensorflow;
  if (const Opener opener = opener_by_content(file)) return opener;
  if (file.string().ends_with(".index.json")) return open_shards;
  if (fs::is_regular_file(file) &&
      MappedFile(file).bytes().starts_with("version https://git-lfs")) {
    throw InputError(file.string() + ": it is only a pointer of Git LFS; run git lfs pull");
  }
  if (file.extension() == ".safetensors") return open_safetensors;
  throw InputError(file.string() +
                   ": it is not from safetensors, torch.save or TensorFlow, or it is damaged");
}

bool is_deepspeed_tag(const fs::path& folder) {
  return !entries_matching(folder, "*_model_states.pt").empty();
}

// What a small file beside checkpoints names, if that is there too.
fs::path named_in(const fs::path& pointer, bool is_quoted) {
  if (!fs::is_regular_file(pointer)) return {};
  const std::string text = read_text(pointer);
  const std::vector<std::string> parts = split(trim(text), is_quoted ? '"' : '\n');
  const std::size_t index = is_quoted ? 1 : 0;
  if (parts.size() <= index || parts[index].empty()) return {};
  // TensorFlow writes the path that it had on its own machine.
  const fs::path name = is_quoted ? fs::path(parts[index]).filename() : fs::path(parts[index]);
  if (name.has_parent_path() || name == "..") {
    throw InputError(pointer.string() + ": it names something outside its folder");
  }
  return pointer.parent_path() / name;
}

// The file or DeepSpeed tag that has a folder's weights. Empty if there is none.
fs::path weights_in(const fs::path& folder) {
  for (const char* const name : kUsualWeightFiles) {
    if (fs::exists(folder / name)) return folder / name;
  }
  if (is_deepspeed_tag(folder)) return folder;
  if (fs::path tag = named_in(folder / "latest", false); !tag.empty()) {
    if (is_deepspeed_tag(tag)) return tag;
    throw InputError(std::format("{}: it names {}, which holds no *_model_states.pt",
                                 (folder / "latest").string(), tag.filename().string()));
  }
  fs::path index = named_in(folder / "checkpoint", true).string() + ".index";
  if (index.has_parent_path() && fs::exists(index)) return index;

  std::vector<std::string> found;
  for (const fs::path& entry : entries_matching(folder, "*")) {
    const bool is_tensorflow_data = matches("*.data-*-of-*", entry.filename());
    if (fs::is_directory(entry)
            ? is_deepspeed_tag(entry)
            : entry.extension() == ".index" ||
                  (!is_tensorflow_data && opener_by_content(entry) != nullptr)) {
      found.push_back(entry);
    }
  }
  std::ranges::sort(found);
  if (found.size() <= 1) return found.empty() ? "" : found[0];
  throw InputError(std::format("{} holds several checkpoints; name one of {}", folder.string(),
                               brief_list(found)));
}

// From any way to name a checkpoint to its folder or its main file.
fs::path resolved(const fs::path& path) {
  const std::string name = path.string();
  if (fs::is_regular_file(name + ".index")) return name + ".index";
  if (!fs::exists(path)) throw InputError(name + ": no such file or folder");
  if (matches("*.data-*-of-*", path.filename())) return fs::path(path).replace_extension(".index");
  if (matches("*mp_rank_*_states.pt", path.filename())) return fs::absolute(path).parent_path();
  if (matches("adapter_model.*", path.filename()) && is_adapter(fs::absolute(path).parent_path())) {
    return fs::absolute(path).parent_path();
  }
  if (fs::is_directory(path) && !is_checkpoint(path) && !checkpoints_under(path).empty()) {
    return RunFolder(path).locate(fs::absolute(path));
  }
  return path;
}

}  // namespace

std::unique_ptr<Source> open_source(const fs::path& path, const WholeWeights& whole) {
  fs::path place = resolved(path);
  if (is_checkpoint(place) && verify_checkpoint(place).is_sharded()) return open_checkpoint(place);
  if (is_adapter(place)) return open_adapter(place, whole);
  if (fs::is_directory(place)) place = weights_in(place);
  if (place.empty()) {
    throw InputError(path.string() +
                     ": it holds no weights from safetensors, torch.save, TensorFlow or DeepSpeed");
  }
  return fs::is_directory(place) ? open_deepspeed(place, whole) : opener_of_file(place)(place);
}

ModelDescription describe_source(const fs::path& path) {
  const fs::path place = resolved(path);
  if (is_adapter(place)) return describe_adapter(place);
  const bool is_folder = fs::is_directory(place);
  const fs::path folder = is_folder ? place : place.parent_path();
  ModelDescription description;
  // What a file says of itself counts for more than what happens to lie beside it.
  if (!is_folder || !fs::exists(folder / "config.json")) {
    const fs::path file = is_folder ? weights_in(folder) : place;
    if (opener_by_content(file) == open_torch) open_torch(file)->describe(description);
  }
  add_description(description, folder);
  if (is_deepspeed_tag(folder)) add_description(description, folder / "..");
  return description;
}

ModelDescription describe_source(const ModelSource& source) {
  return describe_source(source.locate(ModelSource::Need::Description));
}

fs::path source_folder(const ModelSource& source) {
  const fs::path place = resolved(source.locate(ModelSource::Need::Description));
  return fs::is_directory(place) ? place : place.parent_path();
}

bool is_foreign(const fs::path& path) {
  if (!may_be_foreign(path)) return false;
  return !fs::is_directory(path) || is_adapter(path) || !weights_in(path).empty();
}

}  // namespace tactus::detail
