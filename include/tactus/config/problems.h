#pragma once

#include <string>
#include <vector>

#include "tactus/config/value.h"

namespace tactus::detail {

/// Collects a recipe's mistakes, so that they can be reported together.
class Problems {
 public:
  void add(const Location& where, std::string message);
  std::size_t count() const { return problems_.size(); }
  /// Throws an InputError with one line for each mistake, in the order of the files.
  void throw_if_any() const;

 private:
  struct Problem {
    Location where;
    std::string message;
  };
  std::vector<Problem> problems_;
};

}  // namespace tactus::detail
