#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tactus/app/registry.h"
#include "tactus/train/interval.h"

namespace tactus::detail {

/// A place in a recipe that takes a registered type.
struct Slot {
  enum class Kind : std::uint8_t { Single, TrainingData, Entry, Evaluator };

  std::string path;
  Kind kind;
  const UntypedCatalog& catalog;
  std::string summary;
  const tasks::Families* families = nullptr;

  bool is_list() const { return kind == Kind::Entry || kind == Kind::Evaluator; }
  std::string title() const { return is_list() ? "[[" + path + "]]" : "[" + path + "]"; }
};

/// In the order in which a resolved recipe has them.
std::vector<Slot> slots_of(const Registry& registry);

/// One table of a recipe that has a `type`: the keys common to its slot, and the type's own.
class Part {
 public:
  /// Declares the common keys.
  explicit Part(const Slot& slot);
  Part(const Part&) = delete;
  Part& operator=(const Part&) = delete;

  /// Declares the key `family`, of a task that suits any.
  void declare_family();
  /// Declares the common keys that are newer than the first release, unless the type has its own of
  /// those names.
  void declare_newer_keys();
  /// Declares the keys of the table's type and reads them all.
  void read(const Value& table, Problems& problems, Defaults defaults = Defaults::Current);

  template <class Base>
  std::shared_ptr<Base> build(const BuildContext& context) const {
    return std::static_pointer_cast<Base>(blueprint_.build(context));
  }

  /// The text of a dataset. That of an unknown type is its `files`, if it has that key.
  std::vector<TextDatasetOptions> corpus() const;

  /// What a model needs of its data, once its keys are reviewed.
  DataUse data_use() const;
  /// Lets a dataset settle the keys that depend on the model.
  void fit_to(DataUse use) const;

  /// Such as "model" or "callbacks.checkpoint_saver".
  std::string path() const { return slot.is_list() ? slot.path + "." + name : slot.path; }

  Slot slot;
  OptionSet options;
  /// What the keys would be if the table gave none.
  Value default_values;
  std::string type;
  std::string name;
  std::string family;
  bool enabled = true;
  bool is_saver = false;
  Targets targets = Targets::None;
  std::optional<Interval> interval;
  std::optional<std::int64_t> max_batches;
  double held_out = 0;
  std::optional<bool> stratify;

 private:
  /// False, with a problem, if there is no such family.
  bool choose_family(const Value& table, Problems& problems);

  Blueprint blueprint_;
};

}  // namespace tactus::detail
