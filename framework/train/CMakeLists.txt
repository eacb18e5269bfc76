tactus_layer(train TORCH
  SOURCES callback.cpp engine.cpp eval_mode_guard.cpp evaluation.cpp gradient_pass.cpp interval.cpp
          loss_total.cpp model.cpp recovery.cpp resume.cpp run.cpp run_keeper.cpp
          run_storage.cpp signals.cpp state.cpp
          trainer.cpp trainer_options.cpp training_loop.cpp
  USES tactus_checkpoint tactus_data tactus_ops tactus_optim tactus_weights
  HIDES Boost::headers)
