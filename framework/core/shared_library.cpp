#include "core/shared_library.h"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <future>
#include <thread>

#include "core/installation.h"
#include "tactus/core/errors.h"

namespace tactus::detail {

SharedLibrary::SharedLibrary(const std::filesystem::path& file, Symbols symbols)
    : handle_(dlopen(std::filesystem::absolute(file).c_str(),
                     RTLD_NOW | (symbols == Symbols::Global ? RTLD_GLOBAL : RTLD_LOCAL))) {
  if (handle_ == nullptr) throw InputError(dlerror());
}

SharedLibrary SharedLibrary::own(const std::string& file, Symbols symbols) {
  return SharedLibrary(library_folder() / file, symbols);
}

SharedLibrary SharedLibrary::arrow_module(const std::string& name) {
  std::packaged_task<SharedLibrary()> load([name] { return module(name); });
  std::future<SharedLibrary> loaded = load.get_future();
  std::thread([load = std::move(load)]() mutable {
    load();
    while (true) pause();
  }).detach();
  return loaded.get();
}

bool SharedLibrary::has_module(const std::string& name) {
  return std::filesystem::exists(library_folder() / module_file(name));
}

void* SharedLibrary::address_of(const char* name) const { return dlsym(handle_, name); }

std::filesystem::path file_that_defines(const void* address) {
  Dl_info symbol{};
  link_map* file = nullptr;
  dladdr1(address, &symbol, reinterpret_cast<void**>(&file), RTLD_DL_LINKMAP);
  // The program itself has no name there.
  return file != nullptr && file->l_name[0] != 0 ? file->l_name : "/proc/self/exe";
}

}  // namespace tactus::detail
