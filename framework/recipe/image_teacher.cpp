#include "recipe/image_teacher.h"

#include <ATen/ATen.h>

#include "ops/gpu.h"
#include "tactus/nn/pass.h"

namespace tactus::detail {
namespace {

class ImageTeacher final : public Model {
 public:
  ImageTeacher(std::shared_ptr<Model> teacher, const images::Preprocessing& own,
               const images::Preprocessing& given)
      : teacher_(register_module("teacher", std::move(teacher))), own_(own), given_(given) {}

  TensorMap forward(const Batch& batch) override {
    Batch own = batch;
    own.per_sample["pixel_values"] = converted(nn::pixels_of(batch));
    return teacher_->forward(own);
  }
  std::vector<at::Tensor> loss(const Batch& batch, TensorMap& outputs) override {
    return teacher_->loss(batch, outputs);
  }
  TensorMap predictions(const Batch& batch, const TensorMap& outputs) override {
    return teacher_->predictions(batch, outputs);
  }
  bool count_activations(const Batch& batch, ActivationCount& count) const override {
    Batch own = batch;
    own.per_sample["pixel_values"] =
        at::empty({batch.samples(), 3, own_.size.height, own_.size.width}, at::kMeta);
    return teacher_->count_activations(own, count);
  }

 private:
  at::Tensor converted(at::Tensor pixels) const {
    if (images::Size{pixels.size(2), pixels.size(3)} != own_.size) {
      pixels = at::_upsample_bilinear2d_aa(pixels, {own_.size.height, own_.size.width}, false);
    }
    const auto by_colour = [&](at::ArrayRef<double> values) {
      return ops::upload(at::tensor(values).to(at::kFloat), pixels.device()).view({3, 1, 1});
    };
    const at::Tensor bytes =
        ((pixels * by_colour(given_.std)) + by_colour(given_.mean)) / given_.rescale_factor;
    return ((bytes * own_.rescale_factor) - by_colour(own_.mean)) / by_colour(own_.std);
  }

  std::shared_ptr<Model> teacher_;
  images::Preprocessing own_, given_;
};

}  // namespace

std::shared_ptr<Model> with_converted_pixels(std::shared_ptr<Model> teacher,
                                             const images::Preprocessing& own,
                                             const images::Preprocessing& of_student) {
  return std::make_shared<ImageTeacher>(std::move(teacher), own, of_student);
}

}  // namespace tactus::detail
