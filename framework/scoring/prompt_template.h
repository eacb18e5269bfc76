#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace tactus::detail {

/// A text in which `{{name}}` stands for a value of the row.
class PromptTemplate {
 public:
  /// Anything else of Jinja's is an InputError, so that it does not reach the model as it stands.
  explicit PromptTemplate(std::string_view source);

  const std::vector<std::string>& names() const { return names_; }
  std::string fill(const std::function<std::string(const std::string& name)>& value_of) const;

 private:
  /// What is before each name, and last what is after all.
  std::vector<std::string> texts_;
  std::vector<std::string> names_;
};

}  // namespace tactus::detail
