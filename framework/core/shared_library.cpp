#include "core/shared_library.h"

#include <dlfcn.h>

#include "tactus/core/errors.h"

namespace tactus::detail {

SharedLibrary::SharedLibrary(const std::filesystem::path& file)
    : handle_(dlopen(std::filesystem::absolute(file).c_str(), RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ == nullptr) throw InputError(dlerror());
}

SharedLibrary SharedLibrary::module(const std::string& name) {
  Dl_info own{};
  dladdr(reinterpret_cast<const void*>(&SharedLibrary::module), &own);
  return SharedLibrary(std::filesystem::path(own.dli_fname).parent_path() /
                       ("libtactus_" + name + ".so"));
}

void* SharedLibrary::address_of(const char* name) const { return dlsym(handle_, name); }

}  // namespace tactus::detail
