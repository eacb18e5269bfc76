#include "tactus/ops/cpu/onednn_matmul.h"

#ifdef TACTUS_ONEDNN
#include <array>
#include <dnnl.hpp>
#include <map>
#include <tuple>

#include "tactus/ops/cpu/parallel.h"
#else
#include "tactus/core/errors.h"
#endif

namespace tactus::ops::cpu {

#ifdef TACTUS_ONEDNN
namespace {

// Enough for the shapes of a step. Each holds about 300 kB, and ragged batches keep bringing more.
constexpr int kMostPrimitives = 128;

const dnnl::engine& engine() {
  static const dnnl::engine cpu = [] {
    dnnl::set_primitive_cache_capacity(kMostPrimitives);
    return dnnl::engine(dnnl::engine::kind::cpu, 0);
  }();
  return cpu;
}

dnnl::memory memory_like(const MixedMatrix& matrix) {
  using dnnl::memory;
  const memory::desc layout(
      {matrix.rows, matrix.columns},
      matrix.data.is_bf16 ? memory::data_type::bf16 : memory::data_type::f32,
      matrix.transposed ? memory::dims{1, matrix.stride} : memory::dims{matrix.stride, 1});
  return {layout, engine(), DNNL_MEMORY_NONE};
}

// A product of one shape.
class Primitive {
 public:
  Primitive(const MixedMatrix& a, const MixedMatrix& b, const MixedMatrix& c, Output output)
      : a_(memory_like(a)), b_(memory_like(b)), c_(memory_like(c)) {
    dnnl::post_ops afterwards;
    if (output == Output::Accumulate) afterwards.append_sum();
    dnnl::primitive_attr attributes;
    attributes.set_post_ops(afterwards);
    matmul_ = dnnl::matmul({engine(), a_.get_desc(), b_.get_desc(), c_.get_desc(), attributes});
  }

  void execute(Elements a, Elements b, Elements c) {
    thread_local dnnl::stream stream(engine());
    a_.set_data_handle(a.address);
    b_.set_data_handle(b.address);
    c_.set_data_handle(c.address);
    matmul_.execute(stream, {{DNNL_ARG_SRC, a_}, {DNNL_ARG_WEIGHTS, b_}, {DNNL_ARG_DST, c_}});
    stream.wait();
  }

 private:
  dnnl::memory a_, b_, c_;
  dnnl::matmul matmul_;
};

using Layout = std::tuple<std::int64_t, std::int64_t, std::int64_t, bool, bool>;

Layout layout_of(const MixedMatrix& matrix) {
  return {matrix.rows, matrix.columns, matrix.stride, matrix.transposed, matrix.data.is_bf16};
}

}  // namespace

bool has_bf16_products() {
  // An instruction set's number has the bits of those that it includes.
  constexpr auto kWanted = static_cast<unsigned>(dnnl::cpu_isa::avx512_core_bf16);
  static const bool has_them =
      (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & kWanted) == kWanted;
  return has_them;
}

void onednn_matmul(const MixedMatrix& a, const MixedMatrix& b, const MixedMatrix& c,
                   Output output) {
  // Finding a primitive in oneDNN's own cache takes a good part of a small product's time. One
  // must also run on the thread that made it, and with as many threads.
  thread_local std::map<std::tuple<std::array<Layout, 3>, Output, std::int64_t>, Primitive> made;
  if (std::ssize(made) == kMostPrimitives) made.clear();
  const std::array layouts = {layout_of(a), layout_of(b), layout_of(c)};
  made.try_emplace({layouts, output, thread_count()}, a, b, c, output)
      .first->second.execute(a.data, b.data, c.data);
}
#else
bool has_bf16_products() { return false; }

void onednn_matmul(const MixedMatrix& /*a*/, const MixedMatrix& /*b*/, const MixedMatrix& /*c*/,
                   Output /*output*/) {
  throw Error("this build has no oneDNN");
}
#endif

}  // namespace tactus::ops::cpu
