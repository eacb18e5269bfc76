#include "core/json.h"
#include "fuzz/parsers.h"
#include "support/libraries.h"
#include "support/workspace.h"

namespace tactus::test {
namespace {

using namespace std::string_literals;

// A torch.save file of the older kind, with a storage "0" of four floats.
void write_legacy(const std::string& pickle) {
  const std::string real = contents_of(source_folder() / "tests/fixtures/foreign/torch/legacy.bin");
  const std::string preamble = real.substr(0, real.find("uu.") + 3);
  write("a.pt", preamble + pickle +
                    "]U\x01"
                    "0a." +
                    "\x04\0\0\0\0\0\0\0"s + std::string(16, '\0'));
}

std::string tensor(const std::string& offset, const std::string& extent,
                   const std::string& stride) {
  return "ctorch._utils\n_rebuild_tensor_v2\n((U\x07storagectorch\nFloatStorage\nU\x01"
         "0NK\x04tQI" +
         offset + "\nI" + extent + "\n\x85I" + stride + "\n\x85tR.";
}

std::string error_of_pickle(const std::string& pickle) {
  write_legacy(pickle);
  return input_error_of([] { parse_as_torch("a.pt"); });
}

}  // namespace

TEST_CASE_METHOD(Workspace, "each parser reads or refuses the fuzzer's seeds and findings") {
  int accepted = 0;
  for (const char* const name :
       {"fixtures/answers", "fixtures/foreign", "fixtures/images", "fixtures/rows",
        "fixtures/templates", "parity/golden/pipelines", "fuzz/found"}) {
    const fs::path folder = source_folder() / "tests" / name;
    if (!fs::exists(folder)) continue;  // git keeps no empty folder
    for (const auto& entry : fs::recursive_directory_iterator(folder)) {
      CAPTURE(entry.path());
      if (entry.is_regular_file()) CHECK_NOTHROW(accepted += parse_every_way(entry.path()));
    }
  }
  CHECK(accepted > 0);
}

TEST_CASE_METHOD(Workspace, "a tensor cannot reach outside its storage, or be absurdly large") {
  write_legacy(tensor("1", "3", "1"));
  CHECK_NOTHROW(parse_as_torch("a.pt"));
  CHECK_THAT(error_of_pickle(tensor("2", "3", "1")), ContainsSubstring("outside its storage"));
  CHECK_THAT(error_of_pickle(tensor("3", "3", "-1")), ContainsSubstring("outside its storage"));
  CHECK_THAT(error_of_pickle(tensor("0", "3", "9223372036854775807")),
             ContainsSubstring("outside"));
  CHECK_THAT(error_of_pickle(tensor("0", "1000000000000", "0")), ContainsSubstring("64 times"));
  CHECK_THAT(error_of_pickle(tensor("0", "-1", "1")), ContainsSubstring("impossible shape"));
}

TEST_CASE_METHOD(Workspace, "a pickle's depth, circles and sharing cost nothing") {
  const auto json_size = [](const std::string& pickle) {
    detail::ByteReader bytes(pickle);
    return detail::json_line(detail::Pickle(bytes).root().to_json()).size();
  };
  CHECK(json_size("N" + std::string(1'000'000, '\x85') + ".") < 100);
  CHECK(json_size("]2a.") < 100);
  std::string doubling = "N";
  for (int i = 0; i < 30; ++i) doubling += "2\x86";
  CHECK(json_size(doubling + ".") < 10'000'000);
  CHECK_THAT(error_of_pickle(std::string(5'000'000, 'N')),
             ContainsSubstring("4 million instructions"));
}

}  // namespace tactus::test
