#include "core/printable.h"

#include <sstream>

#include "support/workspace.h"

namespace tactus::test {

TEST_CASE("what a terminal would obey is spelt out, and other text is left alone") {
  CHECK(detail::printable("\x1b[31mré\tß\r\n") == "\\u001b[31mré\tß\\u000d\n");
  CHECK(detail::printable("\u009b2J \x9b") == R"(\u009b2J \x9b)");

  std::ostringstream stream;
  {
    const detail::PrintableStream filter(stream);
    stream << '\xC3' << '\xA9' << '\a' << '\n' << "end\x7f";
  }
  CHECK(stream.str() == "é\\u0007\nend\\u007f");
}

}  // namespace tactus::test
