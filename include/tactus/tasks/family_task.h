#pragma once

#include "tactus/tasks/config.h"
#include "tactus/tasks/task.h"

namespace tactus {

namespace detail {

/// The same with all that no key of a recipe says: what the run loads, and how.
tasks::Config completed(tasks::Config config, const ModelContext& context);
/// Whether the ids in the pretrained model's files mean what they do to the run's tokenizer.
bool keeps_vocabulary(const ModelContext& context);

}  // namespace detail

namespace tasks {

/// A task that suits any family. Its options have a `Config config`, and declare that too.
template <class Options>
class FamilyTask : public Task {
 public:
  void declare(OptionSet& options) final { options_.declare(options); }
  const Config* config() const final { return &options_.config; }
  void set_family(const std::shared_ptr<Family>& family) final { options_.config.family = family; }

  std::shared_ptr<Model> build(const ModelContext& context) const final {
    Options whole = options_;
    whole.config = detail::completed(whole.config, context);
    return make(std::move(whole), context);
  }

 protected:
  /// Builds the model, usually a TaskModel, from options whose config is complete.
  virtual std::shared_ptr<Model> make(Options options, const ModelContext& context) const = 0;

  const Options& options() const { return options_; }
  /// For configure_teacher().
  static Options& options_of(Task& other) { return dynamic_cast<FamilyTask&>(other).options_; }

 private:
  Options options_;
};

}  // namespace tasks
}  // namespace tactus
