#include "core/shared_library.h"

#include <dlfcn.h>

#include "tactus/core/errors.h"

namespace tactus::detail {

SharedLibrary::SharedLibrary(const std::filesystem::path& file, Symbols symbols)
    : handle_(dlopen(std::filesystem::absolute(file).c_str(),
                     RTLD_NOW | (symbols == Symbols::Global ? RTLD_GLOBAL : RTLD_LOCAL))) {
  if (handle_ == nullptr) throw InputError(dlerror());
}

SharedLibrary SharedLibrary::own(const std::string& file, Symbols symbols) {
  Dl_info engine{};
  dladdr(reinterpret_cast<const void*>(&SharedLibrary::own), &engine);
  return SharedLibrary(std::filesystem::path(engine.dli_fname).parent_path() / file, symbols);
}

void* SharedLibrary::address_of(const char* name) const { return dlsym(handle_, name); }

}  // namespace tactus::detail
