#include "train/saving/interop.h"

#include <format>

#include "core/shared_library.h"
#include "tactus/core/errors.h"

namespace tactus::detail {

// By name, since a linker may drop a library of which the program itself calls nothing.
const Interop& interop(const std::string& user) {
  try {
    static const Interop* const found =
        SharedLibrary::own("libtactus.so").find<decltype(tactus_interop)>("tactus_interop")();
    return *found;
  } catch (const InputError& error) {
    throw InputError(std::format("{} needs the library tactus::tactus beside tactus::engine: {}",
                                 user, error.what()));
  }
}

}  // namespace tactus::detail
