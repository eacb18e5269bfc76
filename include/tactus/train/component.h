#pragma once

#include <string>
#include <utility>

namespace tactus {

struct SavedState;

/// What callbacks, algorithms and batch sources share: a name, state that survives a resume, and
/// an end.
class Component {
 public:
  virtual ~Component() = default;

  /// Identifies it in errors and checkpoints. By default it is the name of the class.
  std::string name() const;
  void set_name(std::string name) { name_ = std::move(name); }

  /// Stores what load_state() needs to carry on; see saved_state.h.
  virtual void save_state(SavedState& /*saved*/) const {}
  /// Called between BEFORE_LOAD and AFTER_LOAD, if save_state() stored anything.
  virtual void load_state(const SavedState& /*saved*/) {}

  /// The same for what differs between processes. save_state() keeps only rank 0's, for all; this
  /// is stored for each rank, and goes back to the same one.
  virtual void save_rank_state(SavedState& /*saved*/) const {}
  virtual void load_rank_state(const SavedState& /*saved*/) {}

  /// Called exactly once when the Trainer is done, also after an error.
  virtual void close() {}

 private:
  std::string name_;
};

}  // namespace tactus
