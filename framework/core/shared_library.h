#pragma once

#include <filesystem>
#include <string>

namespace tactus::detail {

/// A shared library that is loaded while the program runs, and stays until it ends.
class SharedLibrary {
 public:
  /// A file that cannot be loaded is an InputError with the loader's reason.
  explicit SharedLibrary(const std::filesystem::path& file);
  /// One of Tactus's own, from tactus_module(), which lies beside its libraries.
  static SharedLibrary module(const std::string& name);

  /// An `extern "C"` function or variable, or null if it has none of that name.
  template <class Symbol>
  Symbol* find(const char* name) const {
    return reinterpret_cast<Symbol*>(address_of(name));
  }

 private:
  void* address_of(const char* name) const;

  void* handle_;
};

}  // namespace tactus::detail
