#pragma once

#include "support/toys.h"
// After that, for its order of LibTorch and Catch2.
#include "interop/import/source.h"
#include "support/program.h"
#include "tactus/bert/bert.h"
#include "tactus/weights/safetensors.h"
#include "weights/weight_names.h"

// The files in tests/fixtures/foreign, which the scripts in tests/foreign had other programs write.
namespace tactus::test {

inline std::string bert_name(const std::string& stored) { return bert::Bert().own_name(stored); }

inline fs::path foreign(const fs::path& name) {
  return source_folder() / "tests/fixtures/foreign" / name;
}

inline TensorMap reference_weights() {
  return read_safetensors(foreign("reference/model.safetensors"));
}

/// Under BERT's standard names.
inline TensorMap weights_of(const fs::path& source) {
  return detail::renamed(detail::open_source(source)->weights(), source, bert_name);
}

inline TensorMap cast(TensorMap tensors, at::ScalarType type) {
  for (auto& [name, tensor] : tensors) tensor = tensor.to(type);
  return tensors;
}

/// A copy in the working directory, for a test to damage.
inline fs::path copy_of(const fs::path& name) {
  fs::remove_all(name.filename());
  fs::copy(foreign(name), name.filename(), fs::copy_options::recursive);
  return name.filename();
}

inline void replace_in(const fs::path& file, std::string_view old, std::string_view replacement) {
  std::string contents = contents_of(file);
  const std::size_t at = contents.find(old);
  REQUIRE(at != std::string::npos);
  write(file, contents.replace(at, old.size(), replacement));
}

}  // namespace tactus::test
