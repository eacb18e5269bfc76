#include <regex>
#include <set>

#include "core/strings.h"
#include "support/program.h"

namespace tactus::test {
namespace {

// The first group of each line that matches.
std::set<std::string> captures_in(const std::string& text, const std::regex& pattern) {
  std::set<std::string> found;
  for (const std::string& line : detail::split(text, '\n')) {
    if (std::smatch match; std::regex_match(line, match, pattern)) found.insert(match[1]);
  }
  return found;
}

std::set<fs::path> libraries_needed_by(const fs::path& file) {
  const Outcome listed = Program({"ldd", file}, "/usr/bin/env").finish();
  REQUIRE(listed.status == 0);
  std::set<fs::path> libraries;
  for (const std::string& path : captures_in(listed.out, std::regex(R"(.* => (/.*) \(0x.*)"))) {
    libraries.insert(fs::canonical(path));
  }
  return libraries;
}

// Runs a program, and returns the names of all that its processes load, at the start or later.
std::string libraries_loaded_by(const std::string& program, Strings arguments = {}) {
  fs::create_directory("loader");
  arguments.insert(arguments.begin(),
                   {"LD_DEBUG=files", "LD_DEBUG_OUTPUT=loader/log", binary_folder() / program});
  const Outcome outcome = Program(std::move(arguments), "/usr/bin/env").finish();
  INFO(outcome.err);
  REQUIRE(outcome.status == 0);
  const std::regex loading(R"(.*file=(.*) \[0\];  generating link map)");
  std::string names;
  for (const auto& [file, log] : tree_of("loader")) {
    for (const fs::path path : captures_in(log, loading)) names += " " + path.filename().string();
  }
  fs::remove_all("loader");
  return names;
}

// A safetensors file in which "value" is 2.
void write_foreign_weights(const fs::path& file) {
  const std::string header = R"({"value":{"dtype":"F32","shape":[1],"data_offsets":[0,4]}})";
  write(file, static_cast<char>(header.size()) + std::string(7, '\0') + header +
                  std::string(3, '\0') + '\x40');
}

}  // namespace

TEST_CASE_METHOD(Workspace, "the manual's Trainer loads at most ten libraries besides LibTorch's") {
  const std::set<fs::path> all = libraries_needed_by(binary_folder() / "docs_trainer");
  std::set<fs::path> others = all;
  for (const fs::path& library : all) {
    if (!detail::matches_any({"libtorch*", "libc10*"}, library.filename())) continue;
    others.erase(library);
    for (const fs::path& its_own : libraries_needed_by(library)) others.erase(its_own);
  }
  CAPTURE(others);
  CHECK(others.size() <= 10);

  const std::string loaded = libraries_loaded_by("docs_trainer");
  CHECK_THAT(loaded, ContainsSubstring("libtactus_engine.so"));
  for (const char* const heavy :
       {"libtactus.", "libcurl", "libarrow", "libmpi", "libsentencepiece", "libpcre2"}) {
    CHECK_THAT(loaded, !ContainsSubstring(heavy));
  }
}

TEST_CASE_METHOD(Project, "the program loads MPI only for a run of several processes") {
  const OnCpuOnly on_cpu;
  const std::string alone = libraries_loaded_by("tactus", train_arguments());
  CHECK_THAT(alone, ContainsSubstring("libtactus.so") && !ContainsSubstring("libmpi"));
  if (TACTUS_MPI == 0) return;
  Strings arguments = train_arguments({"run.dir=together"});
  arguments.insert(arguments.end(), {"--nproc", "2"});
  CHECK_THAT(libraries_loaded_by("tactus", arguments), ContainsSubstring("libmpi"));
}

TEST_CASE_METHOD(Workspace, "the engine loads the rest for a mirror or another program's weights") {
  write_foreign_weights("other.safetensors");
  const Outcome outcome = Program({"run", "mirror", "other.safetensors"}, "engine_only").finish();
  INFO(outcome.err);
  REQUIRE(outcome.status == 0);
  CHECK(outcome.out == "2");

  fs::remove_all("run");
  const Outcome fetched = Program({"run", "mirror", ""}, "engine_only").finish();
  CHECK(fetched.status == 0);
  CHECK_THAT(fetched.out, Catch::Matchers::StartsWith("1.9"));
}

TEST_CASE_METHOD(Workspace, "without the rest, the engine has its own checkpoints and no more") {
  for (const fs::path file : {"bin/engine_only", "lib/libtactus_engine.so"}) {
    fs::create_directory(file.parent_path());
    fs::copy(binary_folder() / ".." / file, file);
  }
  const auto run = [](Strings arguments) {
    return Program(std::move(arguments), fs::absolute("bin/engine_only")).finish();
  };
  CHECK(run({"run", "", ""}).out == "0");
  const Outcome resumed = run({"run", "", ""});
  CHECK_THAT(resumed.out, Catch::Matchers::StartsWith("0.00"));
  CHECK(run({"next", "", "run"}).out == resumed.out);

  write_foreign_weights("other.safetensors");
  CHECK_THAT(run({"loading", "", "other.safetensors"}).err,
             ContainsSubstring("other.safetensors needs the library tactus::tactus"));
  CHECK_THAT(run({"mirrored", "mirror", ""}).err,
             ContainsSubstring("run.remote needs the library tactus::tactus"));
}

}  // namespace tactus::test
