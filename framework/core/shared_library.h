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
    return own(module_file(name), symbols);
  }
  /// A module that wraps Arrow, whose allocator (mimalloc) keeps its main heap in the thread that
  /// loads it and crashes once that thread has ended. So each call leaves a thread asleep.
  static SharedLibrary arrow_module(const std::string& name);
  /// A module is only built if the library that it wraps is found.
  static bool has_module(const std::string& name);

  /// An `extern "C"` function or variable, or null if it has none of that name.
  template <class Symbol>
  Symbol* find(const char* name) const {
    return reinterpret_cast<Symbol*>(address_of(name));
  }

 private:
  static std::string module_file(const std::string& name) { return "libtactus_" + name + ".so"; }
  void* address_of(const char* name) const;

  void* handle_;
};

/// The program or library that holds a function or a constant.
std::filesystem::path file_that_defines(const void* address);

}  // namespace tactus::detail
