#include <format>

#include "support/program.h"

namespace tactus::test {
namespace {

void write_script(const fs::path& file, const std::string& commands) {
  write(file, "#!/bin/sh\n" + commands + "\n");
  fs::permissions(file, fs::perms::owner_exec, fs::perm_options::add);
}

// What ./run says on a machine with such a GPU, where installing fails once it has been tried.
std::string run_script_with(const std::string& driver, const std::string& capability,
                            const std::string& variables = "") {
  write_script("bin/nvidia-smi", std::format(R"(case $1 in
-L) echo "GPU 0: A card" ;;
*driver_version) echo {} ;;
*compute_cap) echo {} ;;
esac)",
                                             driver, capability));
  write_script("bin/micromamba", R"(echo "asked to install $*"; exit 1)");
  fs::create_symlink(source_folder() / "run", "bin/run");
  const std::string command = std::format(
      R"(env -i PATH="$PWD/bin:/usr/bin:/bin" TACTUS_CACHE=cache {} run with true)", variables);
  const Outcome outcome = Program({"-c", command}, "/bin/sh").finish();
  REQUIRE(outcome.status != 0);
  return outcome.err;
}

}  // namespace

TEST_CASE_METHOD(Workspace, "./run refuses a driver or a GPU that is too old, before it installs") {
  SECTION("the driver") {
    CHECK_THAT(run_script_with("550.54.15", "9.0"),
               ContainsSubstring("the NVIDIA driver is version 550.54.15, and CUDA 13 needs 580"));
  }
  SECTION("the GPU") {
    CHECK_THAT(run_script_with("580.65.06", "7.0"),
               ContainsSubstring("compute capability 7.0, and CUDA 13 needs 7.5"));
  }
  CHECK_FALSE(fs::exists("cache"));
}

TEST_CASE_METHOD(Workspace,
                 "./run installs for a GPU that fits, or for the CPU if it is asked to") {
  SECTION("a T4") { CHECK_THAT(run_script_with("580.65.06", "7.5"), ContainsSubstring("cuda130")); }
  SECTION("a later GPU") {
    CHECK_THAT(run_script_with("610.1", "12.0"), ContainsSubstring("cuda130"));
  }
  SECTION("the CPU") {
    CHECK_THAT(run_script_with("550.54.15", "9.0", "TACTUS_CUDA=0"), ContainsSubstring("cpu_mkl"));
  }
}

}  // namespace tactus::test
