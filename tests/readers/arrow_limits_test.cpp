// make_arrow_fixtures.py had pyarrow write the files, none of which has 100 KB.
#include "support/libraries.h"
#include "support/workspace.h"
#include "text/readers/rows.h"

namespace tactus::test {
namespace {

std::vector<std::size_t> sizes_of_packed_texts(const std::string& name) {
  needs_arrow();
  std::vector<std::size_t> sizes;
  detail::read_rows({source_folder() / "tests/fixtures/arrow" / name},
                    {FileFormat::Parquet, {"text"}}, [&](const Row& row) {
                      sizes.push_back(row.texts.at(0).get_ref<const std::string&>().size());
                    });
  return sizes;
}

}  // namespace

TEST_CASE("a small Parquet or Arrow file with a huge cell is refused by name") {
  const auto [name, cause] = GENERATE(table<std::string, std::string>({
      {"endless_list.parquet", "unpacking the cells from here on takes"},
      {"long_list.parquet", "the cell has over 4,000,000 values"},
      {"long_list.feather", "the cell has over 4,000,000 values"},
      {"long_words.feather", "the cell has over 64 MiB of text"},
      {"long_text.parquet", "the cell has over 64 MiB of text"},
  }));
  CHECK_THAT(input_error_of([&] { sizes_of_packed_texts(name); }),
             ContainsSubstring(name + ":1: ") && ContainsSubstring(cause));
}

TEST_CASE("Parquet's rows are each read once, also where a batch of them is too large to unpack") {
  std::vector<std::size_t> expected(1'030, 1);
  expected.resize(expected.size() + 40, 15'000'000);
  CHECK(sizes_of_packed_texts("repeated.parquet") == expected);
}

}  // namespace tactus::test
