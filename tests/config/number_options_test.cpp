#include <cstdint>

#include "config/toml.h"
#include "support/workspace.h"
#include "tactus/config/options.h"
#include "tactus/core/errors.h"

namespace tactus::test {
namespace {

struct NarrowOptions {
  int count = 3;
  float share = 0.1F;
  std::uint8_t byte = 0;
  std::size_t limit = SIZE_MAX;
  std::optional<long long> big;
  std::vector<std::int16_t> sizes;

  void declare(OptionSet& options) {
    options.add("count", count, "").at_least(-5);
    options.add("share", share, "").at_most(0.1);
    options.add("byte", byte, "");
    options.add("limit", limit, "");
    options.add("big", big, "");
    options.add("sizes", sizes, "");
  }
};

NarrowOptions narrow_options(const std::string& text) {
  NarrowOptions options;
  detail::Problems problems;
  OptionSet::of(options).read(detail::parse_toml(text, "narrow.toml"), "[narrow]", problems);
  problems.throw_if_any();
  return options;
}

}  // namespace

TEST_CASE("an option can be a float, or an integer of any width") {
  NarrowOptions options = narrow_options(
      "count = 2147483647\nshare = 0.07\nbyte = 255\nlimit = 1e4\nbig = -9\nsizes = [-32768, 2]");
  CHECK(options.count == INT32_MAX);
  CHECK(options.share == 0.07F);
  CHECK(options.byte == 255);
  CHECK(options.limit == 10'000);
  CHECK(options.big == -9);
  CHECK(options.sizes == std::vector<std::int16_t>{-32768, 2});
  CHECK(detail::to_inline_toml(*OptionSet::of(options).write().find("share")) == "0.07");
  CHECK(validated(NarrowOptions()).limit == SIZE_MAX);
  CHECK_THROWS_AS(validated(NarrowOptions{.count = -6}), InputError);
}

TEST_CASE("a number that does not fit its option's type is refused") {
  const auto [text, message] = GENERATE(table<std::string, std::string>({
      {"count = 2147483648", "an integer from -2147483648 to 2147483647"},
      {"count = 1.5", "expected an integer"},
      {"count = -6", "at least -5"},
      {"byte = 256", "from 0 to 255"},
      {"limit = -1", "from 0 to"},
      {"sizes = [1, 40000]", "from -32768 to 32767"},
      {"share = -1e39", "from 1.4e-45 to 3.4e+38"},
      {"share = 1e-60", "from 1.4e-45 to 3.4e+38"},
      {"share = nan", "a finite number"},
  }));
  CHECK_THAT(input_error_of([given = text] { narrow_options(given); }),
             ContainsSubstring("narrow.toml:1:") && ContainsSubstring(message));
}

}  // namespace tactus::test
