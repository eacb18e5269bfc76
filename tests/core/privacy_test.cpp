#include "core/privacy.h"

#include <sys/stat.h>

#include "support/jobs.h"
#include "tactus/core/files.h"

namespace tactus::test {
namespace {

struct UsualUmask : Project {
  UsualUmask() = default;
  UsualUmask(const UsualUmask&) = delete;
  UsualUmask& operator=(const UsualUmask&) = delete;
  ~UsualUmask() { ::umask(before); }

  mode_t before = ::umask(022);
};

int permissions_of(const fs::path& file) {
  return static_cast<int>(fs::status(file).permissions());
}

Strings readable_by_others(const fs::path& folder) {
  Strings found;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file() && entry.file_size() > 0 && (permissions_of(entry) & 044) != 0) {
      found.push_back(entry.path().filename());
    }
  }
  return found;
}

}  // namespace

TEST_CASE_METHOD(UsualUmask, "an output shuts out those whom an input or its folder does") {
  const auto [file, folder, inside, outside] = GENERATE(table<mode_t, mode_t, int, int>({
      {0644, 0755, 0644, 0644},
      {0600, 0755, 0600, 0600},
      {0640, 0755, 0640, 0640},
      {0644, 0700, 0644, 0600},
      {0644, 0750, 0644, 0640},
  }));
  write("folder/input", "words");
  write("older", "");
  ::chmod("folder/input", file);
  ::chmod("folder", folder);
  {
    const detail::SeparateInputs inputs;
    const std::string words = detail::read_file("folder/input");
    detail::write_file_atomically("folder/output", words);
    detail::write_file_atomically("output", words);
    detail::File("older", detail::File::Mode::Append).write(words);
  }
  CHECK(permissions_of("folder/output") == inside);
  CHECK(permissions_of("output") == outside);
  CHECK(permissions_of("older") == outside);
}

TEST_CASE_METHOD(UsualUmask, "all that is made from a private corpus, step by step, is private") {
  const Strings brief = {"train.max_duration=1ba", "data.eval=", "data.train.cache=tokens"};
  train(brief + Strings{"run.dir=public"});
  CHECK(permissions_of("public/checkpoints/latest/model.safetensors") == 0644);
  CHECK(readable_by_others("tokens").size() == 2);

  ::chmod("train.txt", 0600);
  fs::create_directory("made");
  train(brief + Strings{"run.dir=made/run", "run.remote=made/mirror"});
  CHECK(readable_by_others("tokens").empty());
  train({"train.max_duration=1ba", "data.train.files=held-out.txt", "model.from=made/run",
         "run.dir=made/tuned"});
  REQUIRE(run_tactus({"convert", "made/tuned", "made/converted"}).status == 0);
  REQUIRE(run_tactus({"report", "made/tuned", "-o", "made/report.html"}).status == 0);
  CHECK(readable_by_others("made").empty());
}

}  // namespace tactus::test
