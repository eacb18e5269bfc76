#include "support/small_bert.h"

namespace tactus::test {

TEST_CASE_METHOD(SmallBert,
                 "a route that fails in training gives way to a plainer one, with one warning") {
  std::string broken;
  std::string route;
  std::tie(broken, route) = GENERATE(table<std::string, std::string>({
      {"StackParameters", "matrix products"},
      {"SiteKeys", "dropout"},
      {"DropoutKernel", "dropout"},
      {"ActivationForward", "GELU and SwiGLU"},
      {"LayerNormForward", "LayerNorm"},
      {"flash", "flash attention"},
      {"CrossEntropyForward", "cross-entropy"},
      {"capture", "CUDA graphs"},
  }));
  CAPTURE(broken);
  family->attention_probs_dropout_prob = 0;
  const auto gradients_in_bf16 = [&] {
    TrainerSetup made = setup();
    made.train.batch_size = 4;
    made.run.precision = Precision::Bf16;
    made.run.cuda_graphs = broken == "capture";
    return last_gradients(made);
  };
  EmulatedGpu gpu;
  const TensorMap expected = gradients_in_bf16();

  gpu.inject(broken, EmulatedGpu::Fault::Throws);
  const std::string log =
      log_of([&] { check_all_close(gradients_in_bf16(), expected, 2e-2, 1e-5); });
  const std::string warning =
      std::format("the GPU's route for {} failed: {} is broken", route, broken);
  CHECK_THAT(log, ContainsSubstring(warning));
  CHECK(log.find("the GPU's route") == log.rfind("the GPU's route"));
}

}  // namespace tactus::test
