// Every kernel, for launch.cu and the tests' emulator, which each define TACTUS_KERNEL.
#define TACTUS_ACTIVATION_KERNELS(T, KIND)                 \
  TACTUS_KERNEL(ActivationBackward<T, Nonlinearity::KIND>) \
  TACTUS_KERNEL(ActivationForward<T, Nonlinearity::KIND>)

#define TACTUS_KERNELS_OF(T)             \
  TACTUS_ACTIVATION_KERNELS(T, Gelu)     \
  TACTUS_ACTIVATION_KERNELS(T, TanhGelu) \
  TACTUS_ACTIVATION_KERNELS(T, Geglu)    \
  TACTUS_ACTIVATION_KERNELS(T, Swiglu)   \
  TACTUS_KERNEL(CrossEntropyBackward<T>) \
  TACTUS_KERNEL(CrossEntropyForward<T>)  \
  TACTUS_KERNEL(DropoutKernel<T>)        \
  TACTUS_KERNEL(HeadNormBackward<T>)     \
  TACTUS_KERNEL(HeadNormForward<T>)      \
  TACTUS_KERNEL(LayerNormBackward<T, T>) \
  TACTUS_KERNEL(LayerNormForward<T, T>)  \
  TACTUS_KERNEL(PlaceMatrices<T>)        \
  TACTUS_KERNEL(RmsNormBackward<T>)      \
  TACTUS_KERNEL(RmsNormForward<T>)       \
  TACTUS_KERNEL(RotaryKernel<T>)

TACTUS_KERNELS_OF(float)
TACTUS_KERNELS_OF(Bf16)
TACTUS_KERNELS_OF(Fp16)
TACTUS_KERNEL(ColumnSums<Bf16>)
TACTUS_KERNEL(ColumnSums<Fp16>)
TACTUS_KERNEL(LayerNormBackward<Bf16, float>)
TACTUS_KERNEL(LayerNormBackward<Fp16, float>)
TACTUS_KERNEL(LayerNormForward<Bf16, float>)
TACTUS_KERNEL(LayerNormForward<Fp16, float>)
TACTUS_KERNEL(RoundedUpdate)
TACTUS_KERNEL(SiteKeys)
TACTUS_KERNEL(SquaresOfChunks)
TACTUS_KERNEL(SquaresOfTensors)
TACTUS_KERNEL(StackParameters<Bf16>)
TACTUS_KERNEL(StackParameters<Fp16>)
#undef TACTUS_ACTIVATION_KERNELS
#undef TACTUS_KERNELS_OF
