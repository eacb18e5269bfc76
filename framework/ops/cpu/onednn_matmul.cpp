#include "ops/cpu/onednn_matmul.h"

#ifdef TACTUS_ONEDNN
#include <array>
#include <dnnl.hpp>
#include <map>
#include <tuple>

#include "ops/cpu/parallel.h"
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
  Primitive(const MixedMatrix& a, const MixedMatrix& b, const MixedMatrix& c,
            const Epilogue& epilogue)
      : a_(memory_like(a)),
        b_(memory_like(b)),
        c_(memory_like(c)),
        bias_(epilogue.bias == nullptr ? dnnl::memory({}, engine())
                                       : memory_like({{}, 1, c.columns})) {
    dnnl::post_ops afterwards;
    if (epilogue.scale != 1) {
      afterwards.append_eltwise(dnnl::algorithm::eltwise_linear, epilogue.scale, 0);
    }
    if (epilogue.output == Output::Accumulate) afterwards.append_sum();
    dnnl::primitive_attr attributes;
    attributes.set_post_ops(afterwards);
    matmul_ = dnnl::matmul(
        {engine(), a_.get_desc(), b_.get_desc(), bias_.get_desc(), c_.get_desc(), attributes});
  }

  void execute(Elements a, Elements b, Elements c, float* bias) {
    thread_local dnnl::stream stream(engine());
    a_.set_data_handle(a.address);
    b_.set_data_handle(b.address);
    c_.set_data_handle(c.address);
    bias_.set_data_handle(bias);
    matmul_.execute(
        stream,
        {{DNNL_ARG_SRC, a_}, {DNNL_ARG_WEIGHTS, b_}, {DNNL_ARG_BIAS, bias_}, {DNNL_ARG_DST, c_}});
    stream.wait();
  }

 private:
  dnnl::memory a_, b_, c_, bias_;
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
                   const Epilogue& epilogue) {
  // Finding a primitive in oneDNN's own cache takes a good part of a small product's time. One
  // must also run on the thread that made it, and with as many threads.
  using Key = std::tuple<std::array<Layout, 3>, Output, float, bool, std::int64_t>;
  thread_local std::map<Key, Primitive> made;
  if (std::ssize(made) == kMostPrimitives) made.clear();
  const std::array layouts = {layout_of(a), layout_of(b), layout_of(c)};
  const Key key{layouts, epilogue.output, epilogue.scale, epilogue.bias != nullptr, thread_count()};
  made.try_emplace(key, a, b, c, epilogue)
      .first->second.execute(a.data, b.data, c.data, epilogue.bias);
}
#else
bool has_bf16_products() { return false; }

void onednn_matmul(const MixedMatrix& /*a*/, const MixedMatrix& /*b*/, const MixedMatrix& /*c*/,
                   const Epilogue& /*epilogue*/) {
  throw Error("this build has no oneDNN");
}
#endif

}  // namespace tactus::ops::cpu
