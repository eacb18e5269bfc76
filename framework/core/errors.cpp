#include "tactus/core/errors.h"

#include <cstring>
#include <format>
#include <new>

namespace tactus {

Interrupted::Interrupted(int signal)
    : Error(std::format("interrupted by signal {} ({})", signal, strsignal(signal))), signal_(signal) {}

std::string detail::message_of(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const std::bad_alloc&) {
    return "out of memory";
  } catch (const std::exception& known) {
    const std::string message = known.what();
    return message.substr(0, message.find("\nException raised from"));
  } catch (...) {
    return "an exception that is not a std::exception";
  }
}

}  // namespace tactus
