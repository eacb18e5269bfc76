#include "tactus/core/errors.h"

#include <new>

namespace tactus::detail {

std::string message_of(const std::exception_ptr& error) {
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

}  // namespace tactus::detail
