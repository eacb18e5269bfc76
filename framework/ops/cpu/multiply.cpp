#include "tactus/ops/cpu/multiply.h"

#include "tactus/core/errors.h"
#include "tactus/ops/cpu/conversion.h"
#include "tactus/ops/cpu/weights.h"

#ifdef TACTUS_ONEDNN
#include <dnnl.hpp>
#endif

namespace tactus::ops::cpu {

#ifdef TACTUS_ONEDNN
namespace {

dnnl::memory memory_over(const MixedMatrix& matrix, const dnnl::engine& engine) {
  using dnnl::memory;
  const memory::desc layout(
      {matrix.rows, matrix.columns},
      matrix.data.is_bf16 ? memory::data_type::bf16 : memory::data_type::f32,
      matrix.transposed ? memory::dims{1, matrix.stride} : memory::dims{matrix.stride, 1});
  return {layout, engine, matrix.data.address};
}

}  // namespace

bool has_bf16_products() {
  // An instruction set's number has the bits of those that it includes.
  constexpr auto kWanted = static_cast<unsigned>(dnnl::cpu_isa::avx512_core_bf16);
  static const bool has_them =
      (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & kWanted) == kWanted;
  return has_them;
}

// oneDNN keeps the code that it generates for each shape, so making a primitive again is cheap.
void onednn_matmul(const MixedMatrix& a, const MixedMatrix& b, const MixedMatrix& c,
                   Output output) {
  static const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  const dnnl::memory left = memory_over(a, engine);
  const dnnl::memory right = memory_over(b, engine);
  const dnnl::memory result = memory_over(c, engine);
  dnnl::post_ops afterwards;
  if (output == Output::Accumulate) afterwards.append_sum();
  dnnl::primitive_attr attributes;
  attributes.set_post_ops(afterwards);
  const dnnl::matmul product(
      {engine, left.get_desc(), right.get_desc(), result.get_desc(), attributes});
  dnnl::stream stream(engine);
  product.execute(stream,
                  {{DNNL_ARG_SRC, left}, {DNNL_ARG_WEIGHTS, right}, {DNNL_ARG_DST, result}});
  stream.wait();
}
#else
bool has_bf16_products() { return false; }

void onednn_matmul(const MixedMatrix& /*a*/, const MixedMatrix& /*b*/, const MixedMatrix& /*c*/,
                   Output /*output*/) {
  throw Error("this build has no oneDNN");
}
#endif

void multiply(const MixedMatrix& a, const MixedMatrix& b, const MixedMatrix& c, Output output) {
  const bool is_empty = a.rows == 0 || a.columns == 0 || b.columns == 0;
  if (a.data.is_bf16 && has_bf16_products() && !is_empty) {
    onednn_matmul(a, b, c, output);
    return;
  }
  using enum Converted::Contents;
  const Converted result = Converted::to_fp32(c, output == Output::Accumulate ? Copied : Undefined);
  times_weights(Converted::to_fp32(a).fp32(), b, result.fp32(), output);
  result.write_back();
}

}  // namespace tactus::ops::cpu
