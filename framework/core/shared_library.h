#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

namespace tactus::detail {

/// A shared library that is loaded while the program runs, and stays until it ends.
class SharedLibrary {
 public:
  /// Global ones also serve the libraries that are loaded later.
  enum class Symbols : std::uint8_t { Local, Global };

  /// A file that cannot be loaded is an InputError with the loader's reason.
  explicit SharedLibrary(const std::filesystem::path& file, Symbols symbols = Symbols::Local);
  /// One of Tactus's own files, which all lie beside the engine's.
  static SharedLibrary own(const std::string& file, Symbols symbols = Symbols::Local);
  /// The one that tactus_module() has made of a layer.
  static SharedLibrary module(const std::string& name, Symbols symbols = Symbols::Local) {
    return own("libtactus_" + name + ".so", symbols);
  }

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
