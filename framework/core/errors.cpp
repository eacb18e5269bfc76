#include "tactus/core/errors.h"

#include <algorithm>
#include <cstring>
#include <format>
#include <new>

namespace tactus {

Interrupted::Interrupted(int signal)
    : Error(std::format("interrupted by signal {} ({})", signal, strsignal(signal))),
      signal_(signal) {}

std::string detail::message_of(const std::exception_ptr& error) {
  constexpr const char* kOutOfMemory =
      "out of memory; try a smaller train.microbatch_size or model";
  try {
    std::rethrow_exception(error);
  } catch (const std::bad_alloc&) {
    return kOutOfMemory;
  } catch (const std::exception& known) {
    const std::string message = known.what();
    if (message.find("DefaultCPUAllocator") != std::string::npos) return kOutOfMemory;
    return message.substr(
        0, std::min(message.find("\nException raised from"), message.find("\nframe #")));
  } catch (...) {
    return "an exception that is not a std::exception";
  }
}

}  // namespace tactus
