#include "datasets/images/image_store.h"

#include <algorithm>
#include <format>
#include <set>

#include "core/strings.h"
#include "core/utf8.h"
#include "datasets/images/folder_layout.h"
#include "storage/bucket_files.h"
#include "tactus/core/errors.h"
#include "tactus/core/log.h"

namespace tactus::detail {
namespace {

namespace fs = std::filesystem;
using StoredImages = std::vector<ImageStore::Image>;

template <class Item>
void keep_only(std::vector<Item>& items, const std::vector<bool>& kept) {
  std::vector<Item> chosen;
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (kept[i]) chosen.push_back(std::move(items[i]));
  }
  items = std::move(chosen);
}

std::vector<fs::path> paths_of(const StoredImages& images) {
  std::vector<fs::path> paths;
  paths.reserve(images.size());
  for (const ImageStore::Image& image : images) paths.emplace_back(image.entry->path);
  return paths;
}

void report_strays(const fs::path& pattern, const std::vector<std::string>& strays) {
  if (strays.empty()) return;
  log::info("{}: passed over {} that {}: {}", pattern.string(), with_commas(std::ssize(strays)),
            strays.size() == 1 ? "is no image" : "are no images", brief_list(strays));
}

void refuse_damaged(const StoredImages& images) {
  constexpr std::size_t kMostNamed = 20;
  std::vector<std::string> problems;
  for (const ImageStore::Image& image : images) {
    if (!image.entry->problem.empty()) problems.push_back(image.entry->problem);
  }
  if (const std::size_t count = problems.size(); count > kMostNamed) {
    problems.resize(kMostNamed);
    problems.push_back(std::format("and {} more images cannot be read", count - kMostNamed));
  }
  if (!problems.empty()) throw InputError(join(problems, "\n"));
}

void refuse_idle_columns(const std::vector<ImageSource>& sources, const fs::path& pattern,
                         const ImageDatasetOptions& options) {
  // An evaluator has the training data's keys, whatever its own files are.
  if (options.is_scored || (!options.image && !options.label)) return;
  if (std::ranges::count(sources, ImageSource::Kind::Table, &ImageSource::kind) > 0) return;
  throw InputError(std::format("{}: the key `{}` names a column, and this is no Parquet file",
                               pattern.string(), options.image ? "image" : "label"));
}

// `datasets` leaves the results of map() and filter() beside the data, with the same images again.
bool is_cached_copy(const fs::path& file) {
  return matches_any({"cache-*.arrow"}, file.filename().string()) &&
         (fs::exists(file.parent_path() / "state.json") ||
          fs::exists(file.parent_path() / "dataset_info.json"));
}

// First the files that are no archives or tables, if there are any.
std::vector<ImageSource> sources_of(const fs::path& pattern, SplitChooser* splits) {
  const std::vector<fs::path> files = fetch_files({pattern});
  if (fs::is_directory(pattern)) refuse_broken_links(pattern);
  const bool is_named_alone = files.size() == 1 && !fs::is_directory(pattern);
  ImageSource loose;
  std::vector<ImageSource> sources;
  std::vector<fs::path> archives;
  for (const fs::path& file : files) {
    const ImageSource::Kind kind = ImageSource::kind_of(file, is_named_alone);
    if (kind == ImageSource::Kind::Loose) {
      loose.files.push_back(file);
    } else if (!is_named_alone && is_cached_copy(file)) {
      log::info("{}: passed over, since it is a copy that `datasets` has cached", file.string());
    } else {
      sources.push_back({kind, {file}});
      archives.push_back(fs::absolute(file));
    }
  }
  if (splits != nullptr && !archives.empty()) keep_only(sources, splits->choose(archives, true));
  if (!loose.files.empty()) sources.insert(sources.begin(), std::move(loose));
  return sources;
}

}  // namespace

ImageStore::ImageStore(const ImageDatasetOptions& options) {
  std::set<std::string_view> names;
  for (const fs::path& pattern : options.files) {
    StoredImages found = open(pattern, options);
    refuse_damaged(found);
    if (options.has_labels) label(found);
    // Patterns may overlap. Within one, an archive may well have a name twice.
    std::erase_if(found, [&](const Image& image) { return names.contains(image.entry->name); });
    for (const Image& image : found) {
      if (options.files.size() > 1) names.insert(image.entry->name);
      images_.push_back(image);
    }
  }
}

StoredImages ImageStore::open(const fs::path& pattern, const ImageDatasetOptions& options) {
  SplitChooser splits(options.split, options.is_scored, pattern);
  const bool takes_one_split = options.has_labels || options.split;
  const std::vector<ImageSource> sources = sources_of(pattern, takes_one_split ? &splits : nullptr);
  refuse_idle_columns(sources, pattern, options);

  StoredImages found;
  std::vector<std::string> strays;
  std::optional<ImageSource::Kind> kind;
  for (const ImageSource& source : sources) {
    // Most likely they are the same images twice, packed and unpacked.
    if (kind && kind != source.kind) {
      throw InputError(std::format("{}: it has both {} and {}; name one kind, with a pattern",
                                   pattern.string(), found[0].entry->name,
                                   source.files[0].string()));
    }
    const ImagePack& pack = packs_.emplace_back(source, options);
    for (const ImageEntry& entry : pack.entries()) found.push_back({&pack, &entry});
    if (!pack.entries().empty()) kind = source.kind;
    strays.insert(strays.end(), pack.notes().strays.begin(), pack.notes().strays.end());
  }
  report_strays(pattern, strays);
  if (found.empty()) throw InputError(pattern.string() + ": it holds no image");

  if (kind != ImageSource::Kind::Table) {
    if (takes_one_split) keep_only(found, splits.choose(paths_of(found), false));
    std::ranges::stable_sort(
        found, {}, [](const Image& image) -> const std::string& { return image.entry->path; });
  }
  splits.finish();
  return found;
}

void ImageStore::label(StoredImages& images) {
  const FolderLayout layout(paths_of(images));
  const bool has_one_folder = std::ranges::all_of(layout.folders(), &std::string::empty);
  const ImagePack* pack = nullptr;
  for (std::size_t i = 0; i < images.size(); ++i) {
    const ImageEntry& entry = *images[i].entry;
    if (std::exchange(pack, images[i].pack) != images[i].pack) {
      std::int64_t number = 0;
      for (const std::string& name : pack->notes().classes) {
        const std::int64_t place = place_of(name, entry.name);
        labels_[place].declared = number++;
      }
    }
    const std::string name = entry.label.value_or(has_one_folder ? layout.root().filename().string()
                                                                 : layout.folders()[i]);
    if (name.empty()) {
      throw InputError(entry.name + (entry.label ? ": its label is empty"
                                                 : ": it is in no folder that names its class"));
    }
    images[i].label = place_of(name, entry.name);
    if (labels_[images[i].label].count++ == 0) labels_[images[i].label].place = entry.name;
  }
}

std::int64_t ImageStore::place_of(const std::string& label, const std::string& where) {
  const auto [place, is_new] = places_.emplace(label, labels_.size());
  if (!is_new) return place->second;
  if (find_invalid_utf8(label) != std::string::npos) {
    throw InputError(where + ": the name of its class is not UTF-8");
  }
  labels_.push_back({.name = label, .place = where});
  return place->second;
}

}  // namespace tactus::detail
