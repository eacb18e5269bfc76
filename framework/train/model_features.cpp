#include "tactus/train/model_features.h"

#include "tactus/train/model.h"

namespace tactus {

at::Tensor LearnsFromTeacher::loss_against(Model& teacher, const Batch& batch,
                                           const TensorMap& outputs, double temperature) {
  TensorMap taught;
  {
    const at::NoGradGuard no_gradients;
    taught = teacher.predictions(batch, teacher.forward(batch));
  }
  return distillation_loss(batch, outputs, taught, temperature);
}

}  // namespace tactus
