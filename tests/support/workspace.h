#pragma once

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#include <catch2/matchers/catch_matchers_floating_point.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <filesystem>
#include <functional>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

namespace tactus::test {

namespace fs = std::filesystem;
using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::WithinAbs;
using Catch::Matchers::WithinRel;
using Strings = std::vector<std::string>;

/// An empty folder that is the working directory for as long as it lives.
class Workspace {
 public:
  Workspace();
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  ~Workspace();

 private:
  fs::path previous_ = fs::current_path();
  fs::path path_;
};

/// Creates the folders on the way.
void write(const fs::path& file, std::string_view contents);
std::string contents_of(const fs::path& file);
void flip_bit(const fs::path& file, std::size_t byte);
/// Sorted.
Strings names_in(const fs::path& folder);
/// Every file under a folder, with its contents.
std::map<std::string, std::string> tree_of(const fs::path& folder);
/// The lines of a run's metrics.jsonl of one kind, or of all, without their "seconds".
std::vector<nlohmann::json> metrics_of(const fs::path& run, const std::string& kind = {});

/// The message of the InputError that the call throws, or a text that says it did not.
std::string input_error_of(const std::function<void()>& call);

fs::path binary_folder();
fs::path source_folder();
/// A file of the public data beside the checkout. The test is skipped if it is absent.
fs::path shared_data(const fs::path& name);

/// Made-up sentences with a grammar that a small model can learn, one on each line.
std::string small_corpus(int lines, unsigned seed = 1);

}  // namespace tactus::test
