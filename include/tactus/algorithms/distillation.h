#pragma once

#include <functional>
#include <memory>

#include "tactus/config/options.h"
#include "tactus/pretrained/model_source.h"
#include "tactus/train/algorithm.h"

namespace tactus {

/// The options of Distillation.
struct DistillationOptions {
  /// For recipes. A program gives the constructor a function in its place.
  detail::ModelSource teacher;
  double alpha = 0.5;
  double temperature = 2;

  void declare(OptionSet& options);
};

/// Trains a model towards the predictions of a frozen teacher, as well as towards its labels.
class Distillation final : public Algorithm {
 public:
  using Options = DistillationOptions;
  using TeacherFactory = std::function<std::shared_ptr<Model>()>;

  /// The teacher has the model's task and vocabulary. It is only made for a run that trains.
  Distillation(const Options& options, TeacherFactory make_teacher);

  void check(const Model& model) const override;
  bool matches(Event event, const State& state) const override;
  void apply(Event event, State& state, Control& control) override;
  const Model* teacher() const override { return teacher_.get(); }

 private:
  void load_teacher(const State& state);
  void place_teacher(const State& state) const;
  void mix_losses(State& state) const;

  Options options_;
  TeacherFactory make_teacher_;
  std::shared_ptr<Model> teacher_;
  bool is_placed_ = false;
};

}  // namespace tactus
