tactus_layer(train TORCH
  SOURCES algorithm_checks.cpp callback.cpp control.cpp device_batch.cpp engine.cpp
          eval_mode_guard.cpp evaluation.cpp foreign_loading.cpp gradient_pass.cpp hardware.cpp
          inference_scope.cpp interval.cpp loss_total.cpp model.cpp records.cpp recovery.cpp
          replication.cpp resume.cpp route_checks.cpp run.cpp run_keeper.cpp run_storage.cpp
          saved_state.cpp signals.cpp state.cpp step.cpp task_metrics.cpp text_predictor.cpp
          top_k_accuracy.cpp trained_input.cpp trainer.cpp trainer_options.cpp training_loop.cpp
  PUBLISHES activation_taps.h algorithm.h callback.h component.h eval_mode_guard.h interval.h
            logger.h metric.h model.h model_features.h saved_state.h saver.h state.h subscription.h
            task_metrics.h text_predictor.h top_k_accuracy.h tracer.h trainer.h trainer_options.h
  USES tactus_checkpoint tactus_data tactus_distributed tactus_ops tactus_optim
       tactus_pretrained tactus_weights
  HIDES $<BUILD_INTERFACE:tactus::boost>)
