#include "tactus/algorithms/distillation.h"

#include <ATen/ATen.h>

#include <format>

#include "core/strings.h"
#include "data/partner_labels.h"
#include "nn/frozen_weights.h"
#include "ops/autocast.h"
#include "ops/generator.h"
#include "tactus/core/errors.h"
#include "tactus/nn/layers.h"
#include "tactus/tokenizers/tokenizer.h"
#include "tactus/train/model.h"
#include "tactus/train/model_features.h"
#include "train/step/placement.h"

namespace tactus {
namespace {

// The teacher reads the student's ids.
void check_same_tokens(const Tokenizer& student, const Tokenizer& teacher) {
  const auto refuse = [](std::string_view cause) {
    throw InputError(
        std::format("the teacher needs the model's tokenizer, and {}; model.from with weights = "
                    "false takes only the tokenizer and the sizes of a model",
                    cause));
  };
  if (teacher.size() < student.size()) {
    refuse(std::format("has {} tokens where that has {}", teacher.size(), student.size()));
  }
  for (TokenId id = 0; id < student.size(); ++id) {
    if (student.token(id) == teacher.token(id)) continue;
    refuse(std::format("its token {} is {} where that has {}", id,
                       detail::excerpt(teacher.token(id)), detail::excerpt(student.token(id))));
  }
}

}  // namespace

void DistillationOptions::declare(OptionSet& options) {
  options
      .add("teacher", teacher,
           "A trained model of the same task and vocabulary, named as for `model.from`.")
      .required();
  options.add("alpha", alpha, "The teacher's share of the loss. The labels have the rest.")
      .above(0)
      .at_most(1);
  options.add("temperature", temperature, "What both models' logits are divided by.")
      .above(0)
      .at_most(1000);
}

Distillation::Distillation(const Options& options, TeacherFactory make_teacher)
    : options_(validated(options)), make_teacher_(std::move(make_teacher)) {}

void Distillation::check(const Model& model) const {
  if (dynamic_cast<const LearnsFromTeacher*>(&model) == nullptr) {
    throw InputError(
        "the model cannot learn from a teacher (it is not a tactus::LearnsFromTeacher)");
  }
}

bool Distillation::matches(Event event, const State& state) const {
  if (event == Event::INIT) return state.has_training_data();
  if (event == Event::FIT_START) return !is_placed_;
  if (event != Event::AFTER_LOSS && event != Event::BEFORE_BACKWARD) return false;
  // The labels' loss is whole only once MixUp has had its turn, whichever is listed first.
  const bool is_mixed = state.batch().per_sample.contains(detail::kPartnerLabels);
  return event == (is_mixed ? Event::BEFORE_BACKWARD : Event::AFTER_LOSS);
}

void Distillation::apply(Event event, State& state, Control& /*control*/) {
  if (event == Event::INIT) {
    load_teacher(state);
    is_placed_ = false;
  } else if (event == Event::FIT_START) {
    // Only now, so that `check` can count a teacher that it has no room for.
    place_teacher(state);
    is_placed_ = true;
  } else {
    mix_losses(state);
  }
}

void Distillation::load_teacher(const State& state) {
  const ops::GeneratorScope generator(c10::kCPU);
  teacher_ = make_teacher_();
  if (state.lazy_model().tokenizer() != nullptr && teacher_->tokenizer() != nullptr) {
    check_same_tokens(*state.lazy_model().tokenizer(), *teacher_->tokenizer());
  }
  teacher_->eval();
  if (state.device().is_cpu() && state.precision() == Precision::Fp32) return;
  // A teacher that already has memory is the program's own, and stays as that has made it.
  const nn::Narrowing narrowing = nn::narrowing_for_inference(state.device(), state.precision());
  for (nn::Weight* const weight : nn::weights_of(*teacher_)) {
    if (weight->device().is_meta()) weight->freeze(narrowing);
  }
}

void Distillation::place_teacher(const State& state) const {
  detail::place_whole(*teacher_, nn::frozen_stacks_of(*teacher_), state.device());
}

void Distillation::mix_losses(State& state) const {
  const ops::AutocastScope autocast(state.device().type(), state.precision());
  const at::Tensor divergence =
      dynamic_cast<LearnsFromTeacher&>(state.model())
          .loss_against(*teacher_, state.batch(), state.outputs(), options_.temperature);
  at::Tensor& sum = state.loss_sums().at(0);
  sum = ((1 - options_.alpha) * sum) + (options_.alpha * divergence);
}

}  // namespace tactus
