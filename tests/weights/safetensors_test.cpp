#include "tactus/weights/safetensors.h"

#include "support/tensors.h"

namespace tactus::test {

TEST_CASE_METHOD(Workspace, "tensors of every type and layout survive a safetensors file") {
  const TensorMap tensors = {
      {"a", at::ones({3}, at::kBool)},     {"b", at::randn({3, 5}).t()},
      {"c", at::randn({3}).to(at::kHalf)}, {"d", at::randn({2}).to(at::kBFloat16)},
      {"e", at::full({}, 7, at::kLong)},   {"f", at::empty({0, 4})}};
  write_safetensors("a.safetensors", tensors);
  CHECK(identical(read_safetensors("a.safetensors"), tensors));
}

TEST_CASE_METHOD(Workspace, "a safetensors file that is cut short anywhere is refused") {
  write_safetensors("whole", {{"a", at::ones({3})}, {"b", at::ones({2})}});
  const std::string whole = contents_of("whole");
  for (std::size_t size = 0; size < whole.size(); ++size) {
    write("cut", whole.substr(0, size));
    REQUIRE_THAT(input_error_of([] { read_safetensors("cut"); }),
                 ContainsSubstring("cut: not a valid"));
  }
}

TEST_CASE_METHOD(Workspace,
                 "an absurd safetensors header is refused before anything is allocated") {
  const auto [header, cause] = GENERATE(table<std::string, std::string>({
      {R"({"a":{"dtype":"F32","shape":[4000000000000],"data_offsets":[0,4]}})", "ends inside a"},
      {R"({"a":{"dtype":"F32","shape":[4000000000000,4000000000000],"data_offsets":[0,4]}})",
       "impossible shape"},
      {R"({"a":{"dtype":"F32","shape":[-1],"data_offsets":[0,4]}})", "impossible shape"},
      {R"({"a":{"dtype":"F32","shape":[1],"data_offsets":[4,8]}})", "offsets"},
      {R"({"a":{"dtype":"F4","shape":[1],"data_offsets":[0,4]}})", "unknown type F4"},
      {R"({"a":[]})", "lacks a valid"},
      {"{}", "data follows"},
      {"{", "bad JSON"},
  }));
  write("a", static_cast<char>(header.size()) + std::string(7, '\0') + header + "data");
  CHECK_THAT(input_error_of([] { read_safetensors("a"); }), ContainsSubstring(cause));
}

}  // namespace tactus::test
