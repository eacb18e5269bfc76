#pragma once

#include <forward_list>
#include <memory_resource>
#include <string>
#include <string_view>
#include <vector>

#include "text/templates/limits.h"
#include "text/templates/value.h"

namespace tactus::detail::jinja {

/// Holds the values of one rendering, and counts its time and memory. Nothing is freed before
/// the end, so that cycles cannot leak and no destructor recurses.
class Arena {
 public:
  explicit Arena(const Limits& limits) : limits_(limits) {}

  void spend(std::size_t steps) {
    if (steps > limits_.steps - steps_) run_out_of_steps();
    steps_ += steps;
  }
  std::size_t steps() const { return steps_; }
  /// Pays for a pass over `text`.
  void scan(std::string_view text) { spend(1 + (text.size() / 16)); }
  /// Pays for memory, before it is taken.
  void claim(std::size_t count, std::size_t bytes_each = 1);

  // These grow a buffer, and pay for it.
  void append(std::string& text, std::string_view more);
  void append(std::vector<Value>& items, const Value& item);

  // These copy their arguments.
  Value string(std::string_view text, std::string_view more = {});
  Value collection(Kind kind, Value::Items items);
  Value name_space(Value::Items fields);

 private:
  [[noreturn]] void run_out_of_steps() const;

  Limits limits_;
  std::size_t steps_ = 0;
  std::size_t bytes_ = 0;
  std::pmr::monotonic_buffer_resource memory_;
  std::forward_list<std::vector<Value>> namespaces_;
};

/// Fails if a walk through a value has gone too deep.
void check_nesting(int depth);

}  // namespace tactus::detail::jinja
