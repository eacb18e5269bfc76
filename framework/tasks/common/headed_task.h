#pragma once

#include "tactus/tasks/class_model.h"
#include "tactus/tasks/family_task.h"

namespace tactus::tasks {

/// A task whose options are HeadedOptions.
template <class Options>
class HeadedTask : public FamilyTask<Options> {
 public:
  Task::Classes classes() const override {
    const Options& own = this->options();
    Task::Classes classes{.has_new_head = own.new_head,
                          .match_by_order = own.match_classes == ClassMatching::Order};
    if constexpr (std::derived_from<Options, ClassOptions>) classes.names = own.labels;
    return classes;
  }

  void configure_teacher(Task& teacher) const override {
    this->options_of(teacher).match_classes = this->options().match_classes;
  }
};

/// Takes the head's dropout from the pretrained model, unless the recipe gives one.
inline void take_dropout(HeadedOptions& options, ClassifierHeadOptions Heads::* kind,
                         const ModelContext& context) {
  const std::string key = (options.config.family->heads().*kind).dropout_key;
  const nlohmann::json stored = context.pretrained.json("config.json")[key];
  if (!options.classifier_dropout && stored.is_number()) {
    options.classifier_dropout = stored.get<double>();
  }
}

inline void take_classes(ClassOptions& options, const ModelContext& context) {
  options.labels = context.labels.given.empty() ? context.labels.pretrained : context.labels.given;
  options.may_repeat_labels =
      options.config.family->reads_images() && options.labels == context.labels.pretrained;
  // A config.json leaves these out, and a reranker's names only its one output.
  if (options.labels.size() < 2 && !context.train_data) options.labels = {"LABEL_0", "LABEL_1"};
}

}  // namespace tactus::tasks
