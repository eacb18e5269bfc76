#include "tactus/app/plugin.h"

#include <algorithm>
#include <format>

#include "core/mapped_file.h"
#include "core/shared_library.h"
#include "tactus/core/errors.h"

namespace tactus {
namespace {

// It is read from the file, since loading a library runs its constructors.
std::string built_for(const std::filesystem::path& file) {
  constexpr std::string_view kMark = "tactus-plugin-for:";
  constexpr std::size_t kLongestStamp = 200;
  const detail::MappedFile library(file);
  const std::size_t mark = library.bytes().find(kMark);
  const std::string_view stamp = mark == std::string_view::npos
                                     ? ""
                                     : library.bytes().substr(mark + kMark.size(), kLongestStamp);
  if (!library.bytes().starts_with("\177ELF") || !stamp.starts_with("Tactus ")) {
    throw InputError(
        file.string() +
        ": it is no plugin; that is a shared library with TACTUS_PLUGIN in one of its sources");
  }
  return std::string(stamp.substr(0, stamp.find('\0')));
}

}  // namespace

void load_plugin(const std::filesystem::path& file, Registry& registry) {
  if (!std::filesystem::is_regular_file(file)) throw InputError(file.string() + ": no such plugin");
  const std::filesystem::path whole = std::filesystem::canonical(file);
  if (std::ranges::count(registry.plugins, whole) > 0) return;
  if (const std::string theirs = built_for(file); theirs != TACTUS_BUILT_FOR) {
    throw InputError(std::format("{}: the plugin was built for {}, and this is {}; build it again",
                                 file.string(), theirs, TACTUS_BUILT_FOR));
  }
  auto* const add = detail::SharedLibrary(whole).find<void(Registry&)>("tactus_plugin");
  if (add == nullptr) {
    throw InputError(file.string() + ": the plugin does not export tactus_plugin");
  }
  try {
    add(registry);
  } catch (...) {
    throw InputError(std::format("{}: {}", file.string(), detail::message_of()));
  }
  registry.plugins.push_back(whole);
}

}  // namespace tactus
