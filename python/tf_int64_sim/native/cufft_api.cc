// cuFFT's batched plans, computed by Eigen's FFT.
#include <cufft.h>

#include <map>
#include <numeric>
#include <unsupported/Eigen/FFT>

#include "lapack.h"

using namespace sim;

namespace {

using Sides = std::vector<int64_t>;

int64_t Count(const Sides& sides) {
  return std::accumulate(sides.begin(), sides.end(), int64_t{1}, std::multiplies<>());
}

// One transform's input or output: the corner `used` of an array of the shape `stored`.
struct Embedding {
  Sides used, stored;
  int64_t distance;

  int64_t rows() const { return Count(used) / used.back(); }
  int64_t RowStart(int64_t transform, int64_t row) const {
    int64_t start = transform * distance, stride = stored.back();
    for (int axis = used.size() - 2; axis >= 0; --axis) {
      start += row % used[axis] * stride;
      row /= used[axis];
      stride *= stored[axis];
    }
    return start;
  }
  int64_t Span(int64_t batch) const { return RowStart(batch - 1, rows() - 1) + used.back(); }
};

struct FourierPlan {
  Sides sides;
  Embedding in, out;
  int64_t batch = 0;
  cufftType type;
  size_t workspace_bytes = 0;
  bool allocates = true;
  void* workspace = nullptr;
  cudaStream_t stream = nullptr;
};

std::mutex plans_mutex;
auto& plans = *new std::map<cufftHandle, FourierPlan>;

FourierPlan& PlanOf(cufftHandle handle) {
  std::lock_guard lock(plans_mutex);
  return plans.at(handle);
}

// cuFFT has kernels for prime factors up to 127, and takes Bluestein's method for other lengths.
bool NeedsBluestein(int64_t length) {
  for (int factor = 2; factor <= 127; ++factor) {
    while (length % factor == 0) length /= factor;
  }
  return length > 1;
}

template <class Real>
class Transformer {
 public:
  using Complex = std::complex<Real>;

  Transformer(const FourierPlan& plan, bool is_forward)
      : plan_(plan),
        is_forward_(is_forward),
        spectrum_(std::min(plan.in.used, plan.out.used)),
        values_(Count(spectrum_)) {
    fft_.SetFlag(Eigen::FFT<Real>::Unscaled);
    fft_.SetFlag(Eigen::FFT<Real>::HalfSpectrum);
  }

  template <class In, class Out>
  void Run(int64_t transform, In* in, Out* out) {
    const int64_t length = plan_.sides.back(), width = spectrum_.back();
    for (int64_t row = 0; row < plan_.in.rows(); ++row) {
      const In* from = in + plan_.in.RowStart(transform, row);
      if constexpr (kIsComplex<Out>) {
        Line(from, length, &values_[row * width], width, length);
      } else {
        std::copy_n(from, width, &values_[row * width]);
      }
    }
    for (size_t axis = 0; axis + 1 < spectrum_.size(); ++axis) AlongLeadingAxis(axis);
    std::vector<Out> line(kIsComplex<Out> ? 0 : length);
    for (int64_t row = 0; row < plan_.out.rows(); ++row) {
      Out* to = out + plan_.out.RowStart(transform, row);
      if constexpr (kIsComplex<Out>) {
        CopyBytes(to, &values_[row * width], width * sizeof(Out));
      } else {
        Line(&values_[row * width], width, line.data(), length, length);
        CopyBytes(to, line.data(), length * sizeof(Out));
      }
    }
    // cuFFT may overwrite the input of a transform to real numbers.
    if (In* first = in + plan_.in.RowStart(transform, 0); !kIsComplex<Out> && *first != In()) {
      *first = std::numeric_limits<Real>::quiet_NaN();
    }
  }

 private:
  // Most of the tests' large inputs are zeros. Eigen takes no length of 1.
  template <class In, class Out>
  void Line(const In* in, int64_t in_count, Out* out, int64_t out_count, int64_t length) {
    if (std::all_of(in, in + in_count, [](In value) { return value == In(); })) {
      std::fill_n(out, out_count, Out());
    } else if constexpr (!kIsComplex<Out>) {
      length == 1 ? void(*out = in->real()) : fft_.inv(out, in, length);
    } else if (length == 1) {
      *out = *in;
    } else if constexpr (!kIsComplex<In>) {
      fft_.fwd(out, in, length);
    } else {
      is_forward_ ? fft_.fwd(out, in, length) : fft_.inv(out, in, length);
    }
  }

  void AlongLeadingAxis(size_t axis) {
    const int64_t length = spectrum_[axis];
    const int64_t inner = Count({spectrum_.begin() + axis + 1, spectrum_.end()});
    std::vector<Complex> line(length), result(length);
    for (int64_t lane = 0; lane < Count(spectrum_) / length; ++lane) {
      Complex* first = &values_[lane / inner * inner * length + lane % inner];
      for (int64_t i = 0; i < length; ++i) line[i] = first[i * inner];
      Line(line.data(), length, result.data(), length, length);
      for (int64_t i = 0; i < length; ++i) first[i * inner] = result[i];
    }
  }

  const FourierPlan& plan_;
  const bool is_forward_;
  const Sides spectrum_;
  std::vector<Complex> values_;
  Eigen::FFT<Real> fft_;
};

template <class In, class Out>
cufftResult Execute(const char* name, cufftHandle handle, cufftType type, void* in, void* out,
                    int direction) {
  const FourierPlan plan = PlanOf(handle);
  constexpr Statuses kStatuses = {CUFFT_INVALID_VALUE, CUFFT_NOT_SUPPORTED, CUFFT_EXEC_FAILED};
  return static_cast<cufftResult>(RunLibraryCall(name, plan.stream, kStatuses, [=] {
    RequireValid(plan.batch && plan.type == type, "the plan is not one for this call");
    if (!plan.allocates) RequireArray<char>(plan.workspace, plan.workspace_bytes, "the workspace");
    RequireArray<In>(in, plan.in.Span(plan.batch), "the input");
    RequireArray<Out>(out, plan.out.Span(plan.batch), "the output");
    ShareBatch(plan.batch, [&](int64_t first, int64_t end) {
      Transformer<decltype(std::real(In()))> transformer(plan, direction == CUFFT_FORWARD);
      for (int64_t i = first; i < end; ++i) {
        transformer.Run(i, static_cast<In*>(in), static_cast<Out*>(out));
      }
    });
  }));
}

}  // namespace

SIM_API cufftResult cufftCreate(cufftHandle* handle) {
  static cufftHandle last;
  std::lock_guard lock(plans_mutex);
  plans[*handle = ++last];
  return CUFFT_SUCCESS;
}

SIM_API cufftResult cufftDestroy(cufftHandle handle) {
  std::lock_guard lock(plans_mutex);
  return plans.erase(handle) ? CUFFT_SUCCESS : CUFFT_INVALID_PLAN;
}

SIM_API cufftResult cufftSetAutoAllocation(cufftHandle handle, int allocates) {
  PlanOf(handle).allocates = allocates;
  return CUFFT_SUCCESS;
}

SIM_API cufftResult cufftSetWorkArea(cufftHandle handle, void* workspace) {
  PlanOf(handle).workspace = workspace;
  return CUFFT_SUCCESS;
}

SIM_API cufftResult cufftSetStream(cufftHandle handle, cudaStream_t stream) {
  PlanOf(handle).stream = stream;
  return CUFFT_SUCCESS;
}

// NVIDIA gives a workspace of 1 to 8 complex numbers for each point. On an H100, a real transform
// of several axes can take one more.
SIM_API cufftResult cufftMakePlanMany64(cufftHandle handle, int rank, long long* lengths,
                                        long long* in_sides, long long in_stride,
                                        long long in_distance, long long* out_sides,
                                        long long out_stride, long long out_distance,
                                        cufftType type, long long batch, size_t* workspace_bytes) {
  if (!in_sides || !out_sides || in_stride != 1 || out_stride != 1) {
    Unsupported("an FFT with strides, or without its arrays' sides");
  }
  if (rank < 1 || rank > 3 || batch < 1 || *std::min_element(lengths, lengths + rank) < 1) {
    return Refuse(CUFFT_INVALID_SIZE, "an FFT of a rank above 3, or with a size below 1");
  }
  const Sides sides(lengths, lengths + rank);
  Sides half = sides;
  half.back() = half.back() / 2 + 1;
  FourierPlan& plan = PlanOf(handle);
  plan.in = {type == CUFFT_C2R || type == CUFFT_Z2D ? half : sides,
             {in_sides, in_sides + rank},
             in_distance};
  plan.out = {type == CUFFT_R2C || type == CUFFT_D2Z ? half : sides,
              {out_sides, out_sides + rank},
              out_distance};
  plan.sides = sides;
  plan.type = type;
  plan.batch = batch;
  const bool is_double = type == CUFFT_Z2Z || type == CUFFT_D2Z || type == CUFFT_Z2D;
  const bool is_real = type != CUFFT_C2C && type != CUFFT_Z2Z;
  const int copies =
      (std::any_of(sides.begin(), sides.end(), NeedsBluestein) ? 8 : 2) + (is_real && rank > 1);
  *workspace_bytes = plan.workspace_bytes = copies * batch * Count(sides) * (is_double ? 16 : 8);
  return CUFFT_SUCCESS;
}

#define TRANSFORMS(C, R, Complex, Real, T)                                                       \
  SIM_API cufftResult cufftExec##C##2##C(cufftHandle plan, Complex* in, Complex* out,            \
                                         int direction) {                                        \
    return Execute<std::complex<T>, std::complex<T>>(__func__, plan, CUFFT_##C##2##C, in, out,   \
                                                     direction);                                 \
  }                                                                                              \
  SIM_API cufftResult cufftExec##R##2##C(cufftHandle plan, Real* in, Complex* out) {             \
    return Execute<T, std::complex<T>>(__func__, plan, CUFFT_##R##2##C, in, out, CUFFT_FORWARD); \
  }                                                                                              \
  SIM_API cufftResult cufftExec##C##2##R(cufftHandle plan, Complex* in, Real* out) {             \
    return Execute<std::complex<T>, T>(__func__, plan, CUFFT_##C##2##R, in, out, CUFFT_INVERSE); \
  }

TRANSFORMS(C, R, cufftComplex, cufftReal, float)
TRANSFORMS(Z, D, cufftDoubleComplex, cufftDoubleReal, double)
