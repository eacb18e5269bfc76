// Every kernel, for launch.cu and the tests' emulator, which each define TACTUS_KERNEL.
#define TACTUS_KERNELS_OF(T)             \
  TACTUS_KERNEL(CrossEntropyBackward<T>) \
  TACTUS_KERNEL(CrossEntropyForward<T>)  \
  TACTUS_KERNEL(DropoutKernel<T>)        \
  TACTUS_KERNEL(GeluBackward<T, false>)  \
  TACTUS_KERNEL(GeluBackward<T, true>)   \
  TACTUS_KERNEL(GeluForward<T, false>)   \
  TACTUS_KERNEL(GeluForward<T, true>)    \
  TACTUS_KERNEL(LayerNormBackward<T, T>) \
  TACTUS_KERNEL(LayerNormForward<T, T>)  \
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
TACTUS_KERNEL(SiteKeys)
TACTUS_KERNEL(SquaresOfChunks)
TACTUS_KERNEL(SquaresOfTensors)
TACTUS_KERNEL(StackParameters<Bf16>)
TACTUS_KERNEL(StackParameters<Fp16>)
#undef TACTUS_KERNELS_OF
