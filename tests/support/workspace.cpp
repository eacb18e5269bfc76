#include "support/workspace.h"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <random>

#include "tactus/core/errors.h"
#include "tactus/core/files.h"
#include "tactus/core/log.h"

namespace tactus::test {

Workspace::Workspace() {
  log::set_level(log::Level::Error);
  std::string pattern = fs::temp_directory_path() / "tactus-test-XXXXXX";
  REQUIRE(mkdtemp(pattern.data()) != nullptr);
  path_ = pattern;
  fs::current_path(path_);
  // Beside it, so that tests neither see the caches nor touch the user's, and never the network.
  setenv("TACTUS_CACHE", (pattern + "-caches/tactus").c_str(), 1);
  setenv("HF_HOME", (pattern + "-caches/huggingface").c_str(), 1);
  setenv("HF_HUB_OFFLINE", "1", 1);
  for (const char* const name : {"HF_ENDPOINT", "HF_HUB_CACHE", "HF_TOKEN", "HF_TOKEN_PATH"}) {
    unsetenv(name);
  }
}

Workspace::~Workspace() {
  std::error_code ignored;
  fs::current_path(previous_, ignored);
  fs::remove_all(path_, ignored);
  fs::remove_all(path_.string() + "-caches", ignored);
}

void write(const fs::path& file, std::string_view contents) {
  if (file.has_parent_path()) fs::create_directories(file.parent_path());
  std::ofstream(file, std::ios::binary) << contents;
}

std::string contents_of(const fs::path& file) { return detail::read_file(file); }

void flip_bit(const fs::path& file, std::size_t byte) {
  std::string contents = contents_of(file);
  contents.at(byte) ^= 1;
  write(file, contents);
}

Strings names_in(const fs::path& folder) {
  Strings names;
  for (const auto& entry : fs::directory_iterator(folder)) names.push_back(entry.path().filename());
  std::ranges::sort(names);
  return names;
}

std::map<std::string, std::string> tree_of(const fs::path& folder) {
  std::map<std::string, std::string> tree;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    tree[entry.path().lexically_relative(folder)] =
        entry.is_regular_file() ? contents_of(entry) : "";
  }
  return tree;
}

std::vector<nlohmann::json> metrics_of(const fs::path& run, const std::string& kind) {
  std::vector<nlohmann::json> lines;
  std::ifstream file(run / "metrics.jsonl");
  for (std::string text; std::getline(file, text);) {
    nlohmann::json line = nlohmann::json::parse(text);
    REQUIRE(line.erase("seconds") == 1);
    if (kind.empty() || line["kind"] == kind) lines.push_back(line);
  }
  return lines;
}

std::string input_error_of(const std::function<void()>& call) {
  try {
    call();
  } catch (const InputError& error) {
    return error.what();
  }
  return "(no InputError was thrown)";
}

fs::path binary_folder() { return fs::read_symlink("/proc/self/exe").parent_path(); }

fs::path source_folder() { return fs::canonical(binary_folder() / TACTUS_SOURCE_FROM_BIN); }

fs::path shared_data(const fs::path& name) {
  fs::path path = source_folder().parent_path() / "shared" / "data" / name;
  if (!fs::exists(path)) SKIP("needs ../shared/data/" << name.string());
  return path;
}

std::string small_corpus(int lines, unsigned seed) {
  const Strings subjects = {"the cat purrs", "the dog barks", "a bird sings", "an owl hoots"};
  const Strings places = {"in the garden", "under a bridge", "on the roof", "beside an old mill"};
  std::minstd_rand random(seed);
  std::string text;
  for (int line = 0; line < lines; ++line) {
    for (auto clauses = 1 + (random() % 3); clauses > 0; --clauses) {
      text += subjects[random() % subjects.size()] + " ";
      text += places[random() % places.size()] + (clauses > 1 ? " , and " : " .\n");
    }
  }
  return text;
}

}  // namespace tactus::test
