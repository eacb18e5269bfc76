#include <sys/mman.h>

#include <format>

#include "fuzz/parsers.h"
#include "tactus/core/log.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer calls it so
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace tactus;
  static const std::string path = std::format("/proc/self/fd/{}", memfd_create("input", 0));
  log::set_level(log::Level::Error);
  detail::File(path, detail::File::Mode::Overwrite).write({data, size});
  test::parse_every_way(path);
  return 0;
}
