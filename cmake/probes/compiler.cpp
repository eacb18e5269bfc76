// The first error becomes the cause in Compatibility.cmake's message.
#include <version>

#ifndef __GLIBCXX__
#error "its C++ library is not libstdc++, which LibTorch is built with"
#elif !defined(__cpp_lib_format)
#error "its C++ library has no <format>"
#elif _GLIBCXX_USE_CXX11_ABI == 0
#error "_GLIBCXX_USE_CXX11_ABI is 0, which gives std::string another layout"
#elif defined(_GLIBCXX_DEBUG)
#error "_GLIBCXX_DEBUG is defined, which gives containers another layout"
#else

#include <format>
#include <ranges>

// Older Clangs have the library's macros, but cannot compile its views.
// NOLINTNEXTLINE(misc-use-internal-linkage): unused, it would be warned of
std::string last_of(const std::string& text) {
  return std::format("{}", (text | std::views::reverse).front());
}

#endif
