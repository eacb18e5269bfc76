#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "tactus/core/model_description.h"

namespace tactus::tasks {

class Family;

/// The families that recipes can name, each by its `model_type`. The first is the default.
class Families {
 public:
  /// One registered family.
  struct Entry {
    std::string model_type;
    std::string summary;
    /// Makes one with its default sizes.
    std::function<std::shared_ptr<Family>()> make;
    bool is_bundled = false;
  };

  template <std::derived_from<Family> T>
  void add(std::string summary) {
    insert({T().naming().model_type, std::move(summary), [] { return std::make_shared<T>(); }});
  }

  const std::vector<Entry>& entries() const { return entries_; }
  /// Null if it is not registered.
  const Entry* find(const std::string& model_type) const;
  /// The one that config.json names, or the default if it names none. Any other is an InputError.
  const Entry& of(const detail::ModelDescription& description) const;
  std::vector<std::string> model_types() const;
  /// Says that all its entries so far came with Tactus.
  void mark_bundled();

 private:
  void insert(Entry entry);

  std::vector<Entry> entries_;
};

}  // namespace tactus::tasks
