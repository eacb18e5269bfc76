#pragma once

#include <exception>
#include <stdexcept>
#include <string>

namespace tactus {

/// A run failed. The program exits with status 1.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A recipe, a flag, an argument or an input file is wrong. The program exits with status 2.
class InputError : public Error {
 public:
  using Error::Error;
};

/// A signal ended training, after the step was finished and saved.
class Interrupted : public Error {
 public:
  explicit Interrupted(int signal);
  int signal() const { return signal_; }

 private:
  int signal_;
};

namespace detail {

/// The message of any exception, without the stack trace that LibTorch appends to its own.
std::string message_of(const std::exception_ptr& error = std::current_exception());

}  // namespace detail
}  // namespace tactus
