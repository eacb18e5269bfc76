#include "datasets/images/folder_layout.h"

#include <algorithm>
#include <format>
#include <regex>
#include <set>

#include "core/strings.h"
#include "tactus/core/errors.h"
#include "tactus/core/log.h"

namespace tactus::detail {
namespace {

namespace fs = std::filesystem;

enum class SplitRole : std::uint8_t { None, Training, Validation, Test };

SplitRole role_of_word(const std::string& word) {
  const std::string lower = to_lower(word);
  if (matches_any({"train", "training"}, lower)) return SplitRole::Training;
  if (matches_any({"val", "valid", "validation", "dev", "eval"}, lower)) {
    return SplitRole::Validation;
  }
  return matches_any({"test", "testing"}, lower) ? SplitRole::Test : SplitRole::None;
}

std::vector<std::string> words_in(std::string name) {
  std::ranges::replace_if(name, [](unsigned char c) { return std::isalpha(c) == 0; }, ' ');
  return split_at_spaces(name);
}

// As of "seg_train" or "val2017".
SplitRole role_of_name(const std::string& name) {
  for (const std::string& word : words_in(name)) {
    if (role_of_word(word) != SplitRole::None) return role_of_word(word);
  }
  return SplitRole::None;
}

// The text before and after the first word that names a role, if one does.
std::optional<std::pair<std::string, std::string>> around_role(const std::string& name) {
  std::size_t end = 0;
  for (const std::string& word : words_in(name)) {
    const std::size_t start = name.find(word, end);
    end = start + word.size();
    if (role_of_word(word) != SplitRole::None) return {{name.substr(0, start), name.substr(end)}};
  }
  return {};
}

// One name proves nothing, since a train is a class too, and so is a "test_tube". Those two are
// splits only if they `may_hold_classes`, or differ in that word alone.
bool are_splits(const std::vector<std::string>& names, bool may_hold_classes) {
  using enum SplitRole;
  std::set<SplitRole> exact;
  std::set<SplitRole> loose;
  for (const std::string& name : names) {
    exact.insert(role_of_word(name));
    loose.insert(role_of_name(name));
  }
  exact.erase(None);
  if (exact.size() > 1 || (loose.size() > 1 && !loose.contains(None))) return true;
  for (const std::string& training : names) {
    const auto is_its_partner = [&](const std::string& name) {
      return role_of_name(name) > Training &&
             (may_hold_classes || around_role(name) == around_role(training));
    };
    if (role_of_name(training) == Training && std::ranges::any_of(names, is_its_partner)) {
      return true;
    }
  }
  return false;
}

// Up to the shard's number or the extension. A number before the role, as in "food-101-train", is
// no shard's.
std::string without_shard(const std::string& name) {
  static const std::regex shard(R"(^\d+|[-_]\d+(?![A-Za-z\d])|\.)");
  const auto around = around_role(name);
  const std::string rest = around ? around->second : name;
  std::smatch found;
  if (!std::regex_search(rest, found, shard)) return name;
  return name.substr(0, name.size() - rest.size() + found.position());
}

// A beginning that all have before their role, as in "mnist-train", is the dataset's name.
std::vector<std::string> splits_in_names(const std::vector<fs::path>& archives) {
  std::vector<std::string> splits;
  std::set<std::string> beginnings;
  for (const fs::path& archive : archives) {
    splits.push_back(without_shard(archive.filename()));
    if (const auto around = around_role(splits.back())) beginnings.insert(around->first);
  }
  if (beginnings.size() != 1) return splits;
  for (std::string& split : splits) {
    if (split.starts_with(*beginnings.begin())) split.erase(0, beginnings.begin()->size());
  }
  return splits;
}

// Each path's folder so far below the root, or its entry of `names` if it is not that deep.
std::vector<std::string> folders_at(std::int64_t depth, const std::vector<fs::path>& paths,
                                    const fs::path& root, std::vector<std::string> names) {
  const std::int64_t place = std::ranges::distance(root.relative_path()) + depth;
  for (std::size_t i = 0; i < paths.size(); ++i) {
    const fs::path folders = ("/" / paths[i]).lexically_normal().parent_path().relative_path();
    if (place < std::ranges::distance(folders)) names[i] = *std::next(folders.begin(), place);
  }
  return names;
}

std::vector<std::string> distinct_names(const std::vector<std::string>& names) {
  std::set<std::string> distinct(names.begin(), names.end());
  distinct.erase("");
  return {distinct.begin(), distinct.end()};
}

// From the outermost folders that are splits, or else from the files' names.
std::vector<std::string> splits_of_archives(const std::vector<fs::path>& paths,
                                            const fs::path& root,
                                            const std::optional<std::string>& wanted) {
  std::vector<std::string> names = splits_in_names(paths);
  std::vector<std::string> splits;
  for (std::int64_t depth = 0; splits != names; ++depth) {
    splits = folders_at(depth, paths, root, names);
    if (are_splits(distinct_names(splits), true)) return splits;
    if (wanted && std::ranges::count(splits, *wanted) > 0) return splits;
  }
  return names;
}

// Whether all the images in the folders that are named for training lie in further folders.
bool has_nested_training(const std::vector<fs::path>& paths, const FolderLayout& layout) {
  std::set<std::string> flat;
  for (std::size_t i = 0; i < paths.size(); ++i) {
    const std::string& folder = layout.folders()[i];
    if (paths[i].parent_path().filename() == folder) flat.insert(folder);
  }
  return std::ranges::count(flat, SplitRole::Training, role_of_name) == 0;
}

}  // namespace

FolderLayout::FolderLayout(const std::vector<fs::path>& paths) {
  std::vector<std::string> parents;
  parents.reserve(paths.size());
  for (const fs::path& path : paths) {
    parents.push_back((("/" / path).lexically_normal().parent_path() / "").string());
  }
  if (parents.empty()) return;
  const auto [least, greatest] = std::ranges::minmax(parents);
  const std::string shared(least.begin(), std::ranges::mismatch(least, greatest).in1);
  const std::size_t start = shared.rfind('/') + 1;
  root_ = shared.substr(0, start - 1);
  for (const std::string& parent : parents) {
    folders_.push_back(parent.substr(start, parent.find('/', start) - start));
  }
}

std::vector<bool> SplitChooser::choose(const std::vector<fs::path>& paths, bool are_archives) {
  std::vector<bool> kept(paths.size(), true);
  const FolderLayout layout(paths);
  const std::vector<std::string> splits =
      are_archives ? splits_of_archives(paths, layout.root(), wanted_) : layout.folders();
  seen_ = distinct_names(splits);
  const bool has_splits = are_splits(seen_, are_archives || has_nested_training(paths, layout));

  // Within a split, a folder of its name is a class.
  has_chosen_ |= layout.root().filename().string() == wanted_;
  if (!has_splits && (has_chosen_ || !wanted_)) return kept;
  const std::string chosen = wanted_ ? *wanted_ : usual_among(seen_);
  has_chosen_ = std::ranges::binary_search(seen_, chosen);
  if (!has_chosen_) return kept;
  if (!wanted_) log::info("{}: reading the split \"{}\"", source_, chosen);
  for (std::size_t i = 0; i < splits.size(); ++i) kept[i] = splits[i] == chosen;
  return kept;
}

std::string SplitChooser::usual_among(const std::vector<std::string>& names) const {
  using enum SplitRole;
  for (const SplitRole role : is_scored_ ? std::vector{Validation, Test} : std::vector{Training}) {
    // "train" goes before "train_extra".
    for (const auto role_of : {role_of_word, role_of_name}) {
      if (std::ranges::count(names, role, role_of) == 1) {
        return *std::ranges::find(names, role, role_of);
      }
    }
    if (std::ranges::count(names, role, role_of_name) > 1) break;
  }
  throw InputError(std::format("{}: it has the splits {}; name one in the key `split`", source_,
                               brief_list(names)));
}

void SplitChooser::finish() const {
  if (!wanted_ || has_chosen_) return;
  throw InputError(std::format("{}: it has no split {}{}", source_, excerpt(*wanted_),
                               seen_.empty() ? "" : suggestion(*wanted_, seen_)));
}

}  // namespace tactus::detail
