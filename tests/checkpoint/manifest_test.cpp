#include "tactus/checkpoint/manifest.h"

#include "core/checksum.h"
#include "support/toys.h"

namespace tactus::test {

TEST_CASE_METHOD(Workspace, "truncating, deleting or flipping any byte of any file is detected") {
  const fs::path checkpoint = "checkpoint";
  fs::copy(source_folder() / "tests/fixtures/format-1/run/checkpoints/checkpoint-4", checkpoint);
  const auto detected = [&](const std::string& name) {
    return input_error_of([&] { detail::verify_checkpoint(checkpoint); }).find(name) !=
           std::string::npos;
  };
  REQUIRE(names_in(checkpoint).size() == 9);

  for (const std::string& name : names_in(checkpoint)) {
    const fs::path file = checkpoint / name;
    const std::string whole = contents_of(file);
    // Every byte of the manifest, which guards itself, and a spread of the others.
    const std::size_t stride = name == detail::kManifestFile ? 1 : 1 + (whole.size() / 50);
    for (std::size_t from_end = 1; from_end <= whole.size(); from_end += stride) {
      const std::size_t byte = whole.size() - from_end;
      CAPTURE(name, byte);
      flip_bit(file, byte);
      REQUIRE(detected(name));
      write(file, whole.substr(0, byte));
      REQUIRE(detected(name));
      write(file, whole);
    }
    write(file, whole + "\n");
    CHECK(detected(name));
    fs::remove(file);
    CHECK(detected(name));
    write(file, whole);
    REQUIRE_NOTHROW(detail::verify_checkpoint(checkpoint));
  }
}

TEST_CASE_METHOD(Workspace,
                 "a checkpoint of a later format stops the run, and is not passed over") {
  fit(saving_setup("run"));
  nlohmann::json manifest =
      nlohmann::json::parse(contents_of("run/checkpoints/checkpoint-10/manifest.json"));
  manifest.update({{"format", 4}, {"manifest_checksum", std::string(16, '0')}});
  manifest["manifest_checksum"] = detail::checksum_of(manifest.dump(2));
  write("run/checkpoints/checkpoint-10/manifest.json", manifest.dump(2));
  CHECK_THAT(input_error_of([] { fit(saving_setup("run")); }),
             ContainsSubstring("it has checkpoint format 4"));
}

}  // namespace tactus::test
