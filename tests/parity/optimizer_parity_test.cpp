// The golden values come from make_optimizer_golden.py and make_muon_golden.py.
#include "support/toys.h"
#include "tactus/algorithms/ema.h"
#include "tactus/algorithms/gradient_clipping.h"
#include "tactus/algorithms/swa.h"
#include "tactus/optim/gradients.h"
#include "tactus/optim/muon.h"
#include "tactus/optim/sgd.h"
#include "tactus/weights/safetensors.h"

namespace tactus::test {
namespace {

// Its gradient in each step is the golden one.
class Scripted : public Model {
 public:
  explicit Scripted(const TensorMap& golden) : gradients_(under(golden, "gradients/")) {
    for (const auto& [name, start] : under(golden, "start/")) {
      const std::string holder = name.substr(0, name.find('.'));
      if (!named_children().contains(holder)) register_module(holder, std::make_shared<Module>());
      named_children()[holder]->register_parameter(name.substr(holder.size() + 1), start.clone());
    }
  }

  TensorMap forward(const Batch& /*batch*/) override { return {}; }
  std::vector<at::Tensor> loss(const Batch& batch, TensorMap& /*outputs*/) override {
    at::Tensor sum = at::zeros({});
    for (const auto& [name, parameter] : unique_parameters()) {
      sum = sum +
            (parameter * gradients_.at(name)[batch.at("index").item<int>()].to(parameter.device()))
                .sum();
    }
    return {sum};
  }

 private:
  TensorMap gradients_;
};

template <class Type>
std::shared_ptr<Optimizer> golden_optimizer(typename Type::Options options = {}) {
  options.lr = 0.02;
  options.weight_decay = 0.1;
  options.groups = {{{"second.*"}, 0.05, 0.03}};
  if constexpr (requires { options.betas; }) {
    options.betas = {0.8, 0.95};
    options.eps = 1e-3;
  } else {
    options.momentum = 0.8;
  }
  return std::make_shared<Type>(options);
}

void check_golden(const std::string& name, std::shared_ptr<Optimizer> optimizer,
                  const std::shared_ptr<Algorithm>& algorithm = nullptr) {
  CAPTURE(name);
  const char* const file =
      name.starts_with("muon") ? "muon.safetensors" : "composer/optimizers.safetensors";
  const TensorMap golden = read_safetensors(source_folder() / "tests/parity/golden" / file);
  // In bf16, each processor's products round in their own way.
  const double tolerance = name == "muon" ? 1e-3 : 1e-6;
  TrainerSetup setup{.model = std::make_shared<Scripted>(golden),
                     .train_data = std::make_shared<Points>(12),
                     .optimizer = std::move(optimizer),
                     .schedule = std::make_shared<LinearSchedule>(),
                     .run = test_run(),
                     .train = {.batch_size = 1, .shuffle = false}};
  if (algorithm) setup.algorithms.push_back(algorithm);
  setup.algorithms.push_back(std::make_shared<Meddler>(
      Event::AFTER_TRAIN_BATCH, [](State& state) { state.gradients().scale_by(0.7); }));
  Trainer trainer(setup);
  trainer.fit();
  const TensorMap& averaged = trainer.state().averaged_weights();
  check_all_close(averaged.empty() ? setup.model->weights() : averaged, under(golden, name + "/"),
                  tolerance);
}

std::shared_ptr<Algorithm> clipping(const GradientClippingOptions& options) {
  return std::make_shared<GradientClipping>(options);
}

}  // namespace

TEST_CASE_METHOD(
    OnEachDevice,
    "each optimizer matches PyTorch's, Composer's or timm's, with groups and a schedule") {
  check_golden("adamw", golden_optimizer<AdamW>());
  check_golden("adam", golden_optimizer<Adam>());
  check_golden("uncorrected_adam", golden_optimizer<Adam>({.bias_correction = false}));
  check_golden("decoupled_adamw", golden_optimizer<DecoupledAdamW>());
  check_golden("lamb", golden_optimizer<Lamb>());
  check_golden("sgd", golden_optimizer<Sgd>());
  check_golden("nesterov", golden_optimizer<Sgd>({.nesterov = true}));
}

TEST_CASE_METHOD(OnEachDevice, "Muon matches PyTorch's, with AdamW for embeddings and vectors") {
  constexpr auto kFp32 = MuonOptions::IterationType::Fp32;
  check_golden("muon", golden_optimizer<Muon>());
  check_golden("muon_fp32", golden_optimizer<Muon>({.ns_precision = kFp32}));
  check_golden("muon_original",
               golden_optimizer<Muon>({.nesterov = false,
                                       .ns_precision = kFp32,
                                       .adjust_lr = MuonOptions::RateAdjustment::Original}));
}

TEST_CASE_METHOD(OnEachDevice, "each way of clipping matches Composer's") {
  check_golden("clip_norm", golden_optimizer<Sgd>(), clipping({.max_norm = 2.5}));
  check_golden("clip_value", golden_optimizer<Sgd>(),
               clipping({.method = ClippingMethod::Value, .max_value = 0.4}));
  check_golden("clip_adaptive", golden_optimizer<Sgd>(),
               clipping({.method = ClippingMethod::Adaptive, .max_ratio = 0.3}));
}

TEST_CASE_METHOD(OnEachDevice, "EMA and SWA match PyTorch's averaged models") {
  check_golden("ema", golden_optimizer<Sgd>(),
               std::make_shared<Ema>(EmaOptions{"3ba", "4ba", "2ba"}));
  check_golden("swa", golden_optimizer<Sgd>(), std::make_shared<Swa>(SwaOptions{"4ba", "2ba"}));
}

}  // namespace tactus::test
