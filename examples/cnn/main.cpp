// A convolutional network learns to tell four shapes apart. Kill it and start it again: it goes on
// from its last checkpoint, and ends with the same bits.
//
//   cnn [FOLDER [DURATION]]
#include <torch/utils.h>

#include <iostream>

#include "network.h"
#include "shapes.h"
#include "tactus/callbacks/checkpoint_saver.h"
#include "tactus/callbacks/metrics_log.h"
#include "tactus/callbacks/progress_log.h"
#include "tactus/optim/adam.h"
#include "tactus/optim/decay_schedules.h"
#include "tactus/train/model.h"
#include "tactus/train/module_files.h"
#include "tactus/train/top_k_accuracy.h"
#include "tactus/train/trainer.h"

namespace {

/// Tells the Trainer how to give the network a batch, and what its loss is.
struct Classifier : tactus::Model {
  tactus::TensorMap forward(const tactus::Batch& batch) override {
    return {{"logits", network->forward(batch.at("images"))}, {"targets", batch.at("labels")}};
  }

  // A sum, not a mean: the Trainer divides by the size of the whole batch.
  std::vector<torch::Tensor> loss(const tactus::Batch& batch, tactus::TensorMap& outputs) override {
    return {torch::cross_entropy_loss(outputs.at("logits"), batch.at("labels"), {},
                                      at::Reduction::Sum)};
  }

  std::shared_ptr<Network> network =
      register_module("network", std::make_shared<Network>(Shapes::kClasses));
};

void train(const std::filesystem::path& folder, const char* duration) {
  using namespace tactus;
  torch::manual_seed(0);  // for the data and the first weights
  const auto model = std::make_shared<Classifier>();
  Trainer trainer({
      .model = model,
      .train_data = std::make_shared<Shapes>(2048),
      .evaluators = {{.data = std::make_shared<Shapes>(512)}},
      .metrics = {{"accuracy", std::make_shared<TopKAccuracy>(TopKAccuracyOptions{.k = 1})}},
      .optimizer = std::make_shared<AdamW>(AdamWOptions{.lr = 1e-2}),
      .schedule = std::make_shared<CosineSchedule>(),
      .callbacks = {std::make_shared<CheckpointSaver>(
                        CheckpointSaverOptions{.interval = "0.1dur", .keep = 2}),
                    std::make_shared<MetricsLog>(), std::make_shared<ProgressLog>()},
      .run = {.dir = folder},
      .train =
          {.max_duration = duration, .batch_size = 64, .eval_interval = "2ep", .loader_threads = 2},
  });
  trainer.fit();
  save_module(trainer, *model->network, folder / "network.pt");  // for torch::load
  trainer.close();
}

}  // namespace

int main(int argc, char** argv) try {
  train(argc > 1 ? argv[1] : "runs/cnn", argc > 2 ? argv[2] : "10ep");
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
