#include "support/toys.h"

#include <torch/nn/modules/batchnorm.h>

#include "core/checksum.h"
#include "tactus/checkpoint/manifest.h"
#include "tactus/nn/norms.h"

namespace tactus::test {
namespace {

struct NormalPolicy : torch::nn::Module {
  NormalPolicy() { register_parameter("weight", at::ones({1})); }
};

// No name gives a norm away.
struct WithNorms : Regression {
  WithNorms() {
    register_module("first", torch::nn::BatchNorm1d(2));
    register_module("second", std::make_shared<nn::RmsNorm>(2, 1e-5));
    register_module("policy", std::make_shared<NormalPolicy>());
  }
};

Strings decayed_in(const AdamWOptions& options = {}) {
  TrainerSetup setup = saving_setup("run");
  setup.model = std::make_shared<WithNorms>();
  setup.optimizer = std::make_shared<AdamW>(options);
  Trainer trainer(setup);
  trainer.fit();
  Strings names;
  for (const OptimizerGroup& group : setup.optimizer->describe_groups()) {
    if (group.weight_decay > 0) std::ranges::copy(group.parameters, std::back_inserter(names));
  }
  return names;
}

void drop_from_state(const fs::path& checkpoint, const char* key) {
  nlohmann::json state = nlohmann::json::parse(contents_of(checkpoint / detail::kStateFile));
  REQUIRE(state.erase(key) == 1);
  const std::string text = state.dump();
  write(checkpoint / detail::kStateFile, text);
  detail::Manifest manifest = detail::read_manifest(checkpoint);
  manifest.files[detail::kStateFile] = {std::ssize(text), detail::checksum_of(text)};
  write(checkpoint / detail::kManifestFile, detail::manifest_text(manifest));
}

}  // namespace

TEST_CASE_METHOD(Workspace, "decay spares norms by their type, unless the patterns are one's own") {
  CHECK(decayed_in() == Strings{"hidden", "policy.weight"});
  CHECK(decayed_in() == Strings{"hidden", "policy.weight"});
  CHECK(decayed_in({.no_decay = {"*bias"}}) ==
        Strings{"first.weight", "hidden", "policy.weight", "second.weight"});
}

TEST_CASE_METHOD(Workspace, "a program's run that began by decaying its norms goes on so") {
  decayed_in();
  drop_from_state("run/checkpoints/checkpoint-10", "knows_norms");
  CHECK(decayed_in() == Strings{"first.weight", "hidden", "policy.weight", "second.weight"});
}

}  // namespace tactus::test
