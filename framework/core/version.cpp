#include "tactus/core/version.h"

namespace tactus {

std::string_view version() { return TACTUS_VERSION; }

}  // namespace tactus
