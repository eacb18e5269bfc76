#include "datasets/images/folder_layout.h"

#include <algorithm>
#include <format>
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

// One name proves nothing, since a train is a class too, and so is a "test_tube".
bool are_splits(const std::vector<std::string>& names) {
  std::set<SplitRole> exact;
  std::set<SplitRole> loose;
  for (const std::string& name : names) {
    exact.insert(role_of_word(name));
    loose.insert(role_of_name(name));
  }
  exact.erase(SplitRole::None);
  return exact.size() > 1 || (loose.size() > 1 && !loose.contains(SplitRole::None));
}

// Without the shard's number and the extensions.
std::string split_of_archive(const fs::path& file) {
  const std::string name = file.filename();
  for (const std::string& word : words_in(name)) {
    if (role_of_word(word) != SplitRole::None) return word;
  }
  return name.substr(0, name.find_first_of("-."));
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
  std::vector<std::string> splits = layout.folders();
  for (std::size_t i = 0; are_archives && i < splits.size(); ++i) {
    if (splits[i].empty()) splits[i] = split_of_archive(paths[i]);
  }
  std::set<std::string> distinct(splits.begin(), splits.end());
  distinct.erase("");
  seen_.assign(distinct.begin(), distinct.end());

  // Within a split, a folder of its name is a class.
  has_chosen_ |= layout.root().filename().string() == wanted_;
  if (has_chosen_ && !are_splits(seen_)) return kept;
  const std::optional<std::string> chosen = wanted_ ? wanted_ : usual_among(seen_);
  has_chosen_ = chosen && distinct.contains(*chosen);
  if (!chosen || !has_chosen_) return kept;
  if (!wanted_) log::info("{}: reading the split \"{}\"", source_, *chosen);
  for (std::size_t i = 0; i < splits.size(); ++i) kept[i] = splits[i] == *chosen;
  return kept;
}

std::optional<std::string> SplitChooser::usual_among(const std::vector<std::string>& names) const {
  using enum SplitRole;
  if (!are_splits(names)) return {};
  for (const SplitRole role : is_scored_ ? std::vector{Validation, Test} : std::vector{Training}) {
    const std::int64_t count = std::ranges::count(names, role, role_of_name);
    if (count == 1) return *std::ranges::find(names, role, role_of_name);
    if (count > 1) break;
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
