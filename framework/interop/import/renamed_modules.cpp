#include "interop/import/renamed_modules.h"

#include <array>
#include <string_view>

namespace tactus::detail {
namespace {

struct RenamedModule {
  std::string_view stored, running;
};

constexpr RenamedModule kVitLayers = {"vit.encoder.layer.", "vit.layers."};
constexpr std::array<RenamedModule, 6> kVitLinears = {{
    {".attention.attention.query", ".attention.q_proj"},
    {".attention.attention.key", ".attention.k_proj"},
    {".attention.attention.value", ".attention.v_proj"},
    {".attention.output.dense", ".attention.o_proj"},
    {".intermediate.dense", ".mlp.fc1"},
    {".output.dense", ".mlp.fc2"},
}};

std::string respelt(std::string name, std::string_view RenamedModule::* from,
                    std::string_view RenamedModule::* to) {
  if (!name.starts_with(kVitLayers.*from)) return name;
  name.replace(0, (kVitLayers.*from).size(), kVitLayers.*to);
  for (const RenamedModule& linear : kVitLinears) {
    if (const std::size_t place = name.find(linear.*from); place != std::string::npos) {
      return name.replace(place, (linear.*from).size(), linear.*to);
    }
  }
  return name;
}

}  // namespace

std::string name_in_checkpoints(std::string name) {
  return respelt(std::move(name), &RenamedModule::running, &RenamedModule::stored);
}

std::string name_in_transformers(std::string name) {
  return respelt(std::move(name), &RenamedModule::stored, &RenamedModule::running);
}

}  // namespace tactus::detail
