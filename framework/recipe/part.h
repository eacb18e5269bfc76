#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "recipe/model_names.h"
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

  /// The registered ones, and any shorthands for them.
  std::vector<std::string> types() const;
  /// That of a registered type, or the bundled one that a shorthand stands for, or else null.
  const CatalogEntry* entry_for(const std::string& type) const;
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

  /// Makes it one of this type, and declares the key `family` if that is a task that suits any.
  void choose_type(const CatalogEntry& entry);
  /// Declares the type's own keys.
  void declare_own_keys() { blueprint_->declare(options); }
  /// Declares the keys of the table's type and reads them all.
  void read(const Value& table, Problems& problems, Defaults defaults = Defaults::Current);

  /// Its options and how to build from them. `Kind` is that of the slot's catalog. It is null if
  /// the type is unknown, which no part of a finished Recipe is.
  template <class Kind>
  Kind* blueprint() const {
    return static_cast<Kind*>(blueprint_.get());
  }
  /// For a task that is not bundled, its own keys: those that its config does not declare.
  std::optional<Task::Keys> keys_to_store() const;
  /// Where the recipe has it.
  Location where() const { return options.write().where; }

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
  bool is_benchmark = false;
  std::optional<Interval> interval;
  std::optional<std::int64_t> max_batches;
  std::optional<bool> write_rows;
  double weight = 1;
  double held_out = 0;
  std::optional<bool> stratify;

 private:
  bool has_family() const;
  /// With the stored keys of a `from` of the same task, where the table leaves them out.
  Value with_stored_keys(Value table, Problems& problems) const;
  /// False, with a problem, if there is no such family.
  bool choose_family(const Value& table, Problems& problems);

  std::shared_ptr<UntypedBlueprint> blueprint_;
};

}  // namespace tactus::detail
