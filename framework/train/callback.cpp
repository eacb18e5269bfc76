#include "tactus/train/callback.h"

#include <c10/util/Type.h>

#include <array>
#include <typeinfo>

#include "data/blame.h"

namespace tactus {

std::string Component::name() const {
  return name_.empty() ? detail::unqualified(c10::demangle(typeid(*this).name())) : name_;
}

void Callback::on_event(Event event, const State& state, Control& control) {
  static constexpr std::array kHooks = {
      &Callback::init,
      &Callback::before_load,
      &Callback::after_load,
      &Callback::fit_start,
      &Callback::iteration_start,
      &Callback::epoch_start,
      &Callback::before_dataloader,
      &Callback::after_dataloader,
      &Callback::batch_start,
      &Callback::before_train_batch,
      &Callback::before_forward,
      &Callback::after_forward,
      &Callback::before_loss,
      &Callback::after_loss,
      &Callback::before_backward,
      &Callback::after_backward,
      &Callback::after_train_batch,
      &Callback::batch_end,
      &Callback::batch_checkpoint,
      &Callback::epoch_end,
      &Callback::epoch_checkpoint,
      &Callback::iteration_end,
      &Callback::iteration_checkpoint,
      &Callback::fit_end,
      &Callback::eval_standalone_start,
      &Callback::eval_before_all,
      &Callback::eval_start,
      &Callback::eval_batch_start,
      &Callback::eval_before_forward,
      &Callback::eval_after_forward,
      &Callback::eval_batch_end,
      &Callback::eval_end,
      &Callback::eval_after_all,
      &Callback::eval_standalone_end,
      &Callback::predict_start,
      &Callback::predict_batch_start,
      &Callback::predict_before_forward,
      &Callback::predict_after_forward,
      &Callback::predict_batch_end,
      &Callback::predict_end,
  };
  static_assert(kHooks.size() == kEventCount);
  (this->*kHooks.at(static_cast<std::size_t>(event)))(state, control);
}

}  // namespace tactus
