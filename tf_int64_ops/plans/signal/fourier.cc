// Fourier transforms. TensorFlow gives cuFFT at most 4 GiB of workspace. Past that a call fails, or
// an inverse real one overwrites its input. So the batch is cut; a transform that is too large by
// itself goes axis by axis; and an axis that is too long is factored into two.
#include <cmath>

#include "kernels/range.h"
#include "plans/core/cut.h"
#include "plans/core/rule.h"
#include "plans/core/views.h"
#include "plans/signal/half_spectrum.h"

namespace tf_int64::plans {
namespace {

namespace fft {
enum Input { kInput, kLengths, kAxes };
// The most complex numbers of workspace that cuFFT takes for a point: for any length, and for one
// whose prime factors it has kernels for. Bluestein's method, for the others, takes at least 4.
constexpr int64_t kMostCopies = 8, kDirectCopies = 2, kLeastBluesteinCopies = 4;
constexpr int64_t kLargestDirectFactor = 127, kWorkspaceBytes = int64_t{1} << 32, kMostAxes = 3;
// No length up to this is factored, however low the threshold is set.
constexpr int64_t kShort = 16;
}  // namespace fft

int64_t LargestPrimeFactor(int64_t number) {
  for (int64_t factor = 2; factor * factor <= number; ++factor) {
    while (number % factor == 0 && number > factor) number /= factor;
  }
  return number;
}

// A real transform of several axes also keeps its spectrum between them.
int64_t MostCopies(int64_t axes, bool is_direct = false) {
  return (is_direct ? fft::kDirectCopies : fft::kMostCopies) + (axes > 1);
}

int64_t ComplexBytes(Type type) { return BytesOf(type) * (IsComplex(type) ? 1 : 2); }

class Fourier {
 public:
  Fourier(Call& call, bool is_inverse)
      : call_(call),
        is_inverse_(is_inverse),
        complex_(ComplexBytes(call.input_type(0)) == 8 ? Type::kComplex64 : Type::kComplex128),
        room_(fft::kWorkspaceBytes / kMaxPiece * call.queue().piece() / BytesOf(complex_)) {}

  // `lengths` are of the last axes. The input may be longer along those than is used.
  void Run(const Tensor& in, const Tensor& out, const Shape& lengths) {
    for (int64_t length : lengths) RequireFactors(length);
    const int64_t rank = lengths.size(), first = in.rank() - rank;
    if (rank > 1 && rank <= fft::kMostAxes && Fits(lengths)) {
      const auto batched = [&](const Tensor& all) {
        Shape shape(all.shape.begin() + first, all.shape.end());
        shape.insert(shape.begin(), Product(all.shape, 0, first));
        return all.View(0, shape);
      };
      return CutBatch(batched(in), batched(out), lengths);
    }
    if (rank > 1 && !IsComplex(out.dtype)) return ToRealByAxes(in, out, first);
    AlongLastAxis(in, out, lengths.back());
    AlongOtherAxes(out, first);
  }

 private:
  bool Fits(const Shape& lengths) const {
    const bool is_direct = std::all_of(lengths.begin(), lengths.end(), [](int64_t length) {
      return LargestPrimeFactor(length) <= fft::kLargestDirectFactor;
    });
    return Product(lengths) <= room_ / MostCopies(lengths.size(), is_direct);
  }

  int64_t InOnePiece(int64_t points, int64_t axes = 1) const {
    return std::max<int64_t>(room_ / MostCopies(axes) / points, 1);
  }

  void RequireFactors(int64_t length) const {
    const int64_t prime = LargestPrimeFactor(length);
    if (prime * fft::kLeastBluesteinCopies <= fft::kWorkspaceBytes / BytesOf(complex_)) return;
    throw TooLarge("the length " + std::to_string(length) + " has the prime factor " +
                   std::to_string(prime) +
                   ", for which cuFFT needs more workspace than TensorFlow gives it. Pad to a "
                   "length with smaller factors, or run it under tf.device(\"/CPU:0\").");
  }

  // The stock kernel, on a batch with one leading axis.
  void Whole(const Tensor& in, const Tensor& out, const Shape& lengths) {
    const bool is_real = in.dtype != out.dtype;
    const std::string op = std::string(is_inverse_ ? "I" : "") + (is_real ? "RFFT" : "FFT") +
                           (lengths.size() > 1 ? std::to_string(lengths.size()) + "D" : "");
    if (is_real) {
      call_.Run(op.c_str(), {in, lengths}, {out},
                {{is_inverse_ ? "Treal" : "Tcomplex", out.dtype}});
    } else {
      Apply(call_, op.c_str(), {in}, out);
    }
  }

  // The part of the input that a part of the output needs.
  Tensor ReadUsed(const Tensor& in, const Box& box, int64_t length) {
    Window used{box.origin, box.shape};
    used.shape.back() =
        IsComplex(in.dtype) && !IsComplex(call_.output_type()) ? length / 2 + 1 : length;
    return Read(call_, in, used);
  }

  void CutBatch(const Tensor& in, const Tensor& out, const Shape& lengths) {
    const int64_t each = Product(out.shape, 1);
    ForEachBox(out.shape, each * InOnePiece(Product(lengths), lengths.size()), [&](const Box& box) {
      Whole(ReadUsed(in, box, lengths.back()), out.View(box.first, box.shape), lengths);
    });
  }

  void AlongLastAxis(const Tensor& in, const Tensor& out, int64_t length) {
    const int64_t width = out.shape.back();
    ForEachBox(out.shape, width * InOnePiece(length), [&](const Box& box) {
      const int64_t rows = Product(box.shape) / width;
      const Tensor part = ReadUsed(in, box, length);
      AlongRows(part.View(0, {rows, part.shape.back()}), out.View(box.first, {rows, width}),
                length);
    });
  }

  void AlongRows(const Tensor& in, const Tensor& out, int64_t length) {
    int64_t factor = Fits({length}) || length <= fft::kShort ? 1 : std::sqrt(length);
    while (length % factor) --factor;
    if (factor == 1) return Whole(in, out, {length});
    for (int64_t row = 0; row < in.shape[0]; ++row) {
      const Tensor x = in.View(row * in.shape[1], {in.shape[1]});
      const Tensor y = out.View(row * out.shape[1], {out.shape[1]});
      if (x.dtype == y.dtype) {
        ByFactors(x, y, factor);
      } else if (is_inverse_) {
        ToRealByFactors(x, y.View(0, {length / factor, factor}));
      } else {
        FromRealByFactors(x.View(0, {length / factor, factor}), y);
      }
    }
  }

  // Cooley and Tukey's step. The input is taken as a matrix of `rows` rows. The transforms of its
  // columns become the output's rows, each turned by its number, and then go through that one's.
  void ByFactors(const Tensor& in, const Tensor& out, int64_t rows) {
    const int64_t columns = in.size() / rows;
    ForEachLanes(in.View(0, {1, rows, columns}), [&](const Box& box, const Tensor& results) {
      const int64_t first = box.origin[around::kInner];
      Turn(results, {first, 0}, in.size(), out.View(first * rows, results.shape));
    });
    AlongOtherAxes(out.View(0, {columns, rows}), 0);
  }

  // The same for a real matrix, whose columns' transforms are half as long. Between the two steps,
  // the output has no room for the first and the last point of each.
  void FromRealByFactors(const Tensor& in, const Tensor& out) {
    const int64_t rows = in.shape[0], columns = in.shape[1], last = rows / 2;
    const HalfSpectrum spectrum(call_, out, columns, rows);
    const Tensor firsts = call_.Temporary(complex_, {columns, 1});
    const Tensor lasts = TemporaryLike(call_, firsts);
    ForEachLanes(in.View(0, {1, rows, columns}), [&](const Box& box, const Tensor& results) {
      const Shape origin = {box.origin[around::kInner], 0}, edge = {results.shape[0], 1};
      Turn(results, origin, in.size(), results);
      Copy(call_, results, {{0, 0}, edge}, firsts, origin);
      Copy(call_, results, {{0, last}, edge}, lasts, origin);
      spectrum.Store(results, origin);
    });
    ForEachBox({last + 1}, InOnePiece(columns), [&](const Box& box) {
      const Tensor block = spectrum.Columns(box.first, box.shape[0]);
      if (!box.first) Write(call_, firsts, block, {0, 0});
      if (box.first + box.shape[0] > last) Write(call_, lasts, block, {0, last - box.first});
      AlongOtherAxes(block, 0);
      spectrum.Store(block, {0, box.first});
    });
  }

  // Those steps in reverse. Between them, each column of the output holds the real and imaginary
  // parts of its own transform, but for the last point.
  void ToRealByFactors(const Tensor& in, const Tensor& out) {
    const int64_t rows = out.shape[0], columns = out.shape[1], last = rows / 2;
    const int64_t bytes = out.element_bytes;
    const HalfSpectrum spectrum(call_, in, columns, rows);
    const Tensor lasts = call_.Temporary(complex_, {columns, 1});
    ForEachBox({last + 1}, InOnePiece(columns), [&](const Box& box) {
      const int64_t count = box.shape[0], kept = std::min(count, last - box.first);
      const Tensor block = spectrum.Columns(box.first, count);
      AlongOtherAxes(block, 0);
      Turn(block, {0, box.first}, out.size(), block);
      if (kept < count) Copy(call_, block, {{0, kept}, lasts.shape}, lasts, {0, 0});
      if (!kept) return;
      Place(call_, block.data, {2 * kept, columns}, {bytes, 2 * count * bytes}, out,
            {2 * box.first, 0});
    });
    ForEachBox({columns}, InOnePiece(rows), [&](const Box& box) {
      const int64_t count = box.shape[0];
      const Tensor spectra = call_.Temporary(complex_, {count, last + 1});
      Place(call_, out.View(box.first, {}).data, {count, 2 * last}, {bytes, columns * bytes},
            spectra.Parts().View(0, {count, 2 * last + 2}), {0, 0});
      Write(call_, lasts.View(box.first, {count, 1}), spectra, {0, last});
      const Tensor signals = call_.Temporary(out.dtype, {count, rows});
      AlongRows(spectra, signals, rows);
      Place(call_, signals.data, {rows, count}, {bytes, rows * bytes}, out, {0, box.first});
    });
  }

  // Multiplies a block of a matrix by the twiddle factors of a transform of this length.
  void Turn(const Tensor& block, const Shape& origin, int64_t length, const Tensor& out) {
    const double turn = (is_inverse_ ? 2 : -2) * M_PI / length;
    const Tensor by = Apply(call_, "Mul",
                            {Steps(origin[0], 1, {block.shape[0], 1}),
                             Steps(origin[1] * turn, turn, {1, block.shape[1]})});
    const Tensor turns =
        call_.Run("Complex", {Apply(call_, "Cos", {by}), Apply(call_, "Sin", {by})}, {},
                  {{"Tout", Type::kComplex128}})[0];
    Apply(call_, "Mul", {block, CastTo(call_, turns, complex_)}, out);
  }

  Tensor Steps(double start, double step, const Shape& shape) {
    const Tensor made = call_.Temporary(Type::kFloat64, {Product(shape)});
    Range(call_.queue(), &start, &step, made);
    return made.View(0, shape);
  }

  // Transforms `x` along the middle of its three axes, some lanes at a time. `take` gets their box,
  // which is 1 long on that axis, and their results as rows.
  void ForEachLanes(const Tensor& x, const std::function<void(const Box&, const Tensor&)>& take) {
    using namespace around;
    const int64_t length = x.shape[kAlong];
    const Shape strides = x.strides();
    ForEachBox({x.shape[kOuter], 1, x.shape[kInner]}, InOnePiece(length), [&](const Box& box) {
      const Shape lanes = {box.shape[kOuter], box.shape[kInner], length};
      const Tensor rows = call_.Temporary(x.dtype, {Product(box.shape), length});
      const Tensor results =
          call_.Temporary(complex_, {rows.shape[0], IsComplex(x.dtype) ? length : length / 2 + 1});
      Place(call_, x.data + Dot(box.origin, strides), lanes,
            {strides[kOuter], strides[kInner], strides[kAlong]}, rows.View(0, lanes), {0, 0, 0});
      AlongRows(rows, results, length);
      take(box, results);
    });
  }

  // In place, along the axes from `first` to the last but one.
  void AlongOtherAxes(const Tensor& all, int first) {
    using namespace around;
    for (int axis = first; axis < all.rank() - 1; ++axis) {
      const Tensor x = all.View(0, Around(all.shape, axis));
      ForEachLanes(x, [&](const Box& box, const Tensor& results) {
        const int64_t length = x.shape[kAlong], inner = box.shape[kInner], bytes = x.element_bytes;
        Place(call_, results.data, {box.shape[kOuter], length, inner},
              {inner * length * bytes, bytes, length * bytes}, x, box.origin);
      });
    }
  }

  // The last axis must come last. Until then the output's memory holds all of the spectrum but its
  // last column. No row of that starts after its own result, so they go from the end.
  void ToRealByAxes(const Tensor& in, const Tensor& out, int first) {
    const int64_t length = out.shape.back(), half = length / 2, rows = out.size() / length;
    Window most{Shape(out.rank()), out.shape}, last = most;
    most.shape.back() = last.origin.back() = half;
    last.shape.back() = 1;
    const Tensor head{out.data, most.shape, in.element_bytes, complex_};
    const Tensor tail = call_.Temporary(complex_, last.shape);
    for (const auto& [window, part] : {std::pair(most, head), std::pair(last, tail)}) {
      if (!part.size()) continue;
      Copy(call_, in, window, part, most.origin);
      AlongOtherAxes(part, first);
    }
    const int64_t step = StepWithin(InOnePiece(length));
    for (int64_t row = (rows - 1) / step * step; row >= 0; row -= step) {
      const int64_t count = std::min(step, rows - row);
      const Tensor spectra = call_.Temporary(complex_, {count, half + 1});
      if (half) Write(call_, head.View(row * half, {count, half}), spectra, {0, 0});
      Write(call_, tail.View(row, {count, 1}), spectra, {0, half});
      AlongRows(spectra, out.View(row * length, {count, length}), length);
    }
  }

  Call& call_;
  const bool is_inverse_;
  const Type complex_;
  const int64_t room_;  // For a piece's workspace, in complex numbers.
};

// The number of axes that an op of any rank is given. They must be the last ones.
int RankOfTransform(Call& call) {
  const Shape axes = call.integers(fft::kAxes);
  const int rank = call.rank(fft::kInput), count = axes.size();
  for (int i = 0; i < count; ++i) {
    if (AxisIn(rank, axes[i]) != rank - count + i) {
      throw InvalidArgument("the axes must be the last ones, in their order");
    }
  }
  return count;
}

// A `rank` of 0 stands for any.
void Transform(Call& call, int rank, bool is_inverse) {
  using namespace fft;
  const Tensor in = call.input(kInput);
  if (!rank) rank = RankOfTransform(call);
  if (!rank || in.rank() < rank || !in.size()) throw Declined();
  const Shape lengths = call.input_count() > kLengths
                            ? call.integers(kLengths)
                            : Shape(in.shape.end() - rank, in.shape.end());
  if (call.input_count() > kLengths && call.input(kLengths).shape != Shape{rank}) {
    throw InvalidArgument("fft_length must have one length for each axis");
  }
  const Type type = call.output_type();
  if (*std::min_element(lengths.begin(), lengths.end()) < 0) {
    throw InvalidArgument("fft_length must not be negative");
  }
  if (ComplexBytes(type) != ComplexBytes(in.dtype)) {
    throw InvalidArgument("the input and the output must have the same precision");
  }
  Shape shape = in.shape;
  std::copy(lengths.begin(), lengths.end(), shape.end() - rank);
  Shape used = shape;
  if (type != in.dtype && lengths.back()) {
    (is_inverse ? used : shape).back() = lengths.back() / 2 + 1;
  }
  if (!std::equal(used.begin(), used.end(), in.shape.begin(), std::less_equal<>())) {
    throw InvalidArgument("the input is shorter than the transform");
  }
  call.SetOutputShape(0, shape);
  const Tensor out = call.AllocateOutput();
  if (out.size()) Fourier(call, is_inverse).Run(in, out, lengths);
}

// The stock kernel also overruns an array with more axes than cuFFT takes.
template <int kPointsPerElement>
bool MayOutgrowWorkspace(const CallSizes& call) {
  using namespace fft;
  const double points = 1.0 * kPointsPerElement * call.size(kInput);
  const int64_t axes = call.input_count() > kLengths ? call.size(kLengths) : 1;
  return points * MostCopies(axes) * ComplexBytes(call.input_type(kInput)) > 2.0 * call.limit() ||
         (call.input_count() > kAxes && call.size(kAxes) > kMostAxes);
}

}  // namespace

void AddFourierRules(RuleTable& table) {
  constexpr std::string_view kForward[] = {"FFTND RFFTND", "FFT RFFT", "FFT2D RFFT2D",
                                           "FFT3D RFFT3D"};
  constexpr std::string_view kInverse[] = {"IFFTND IRFFTND", "IFFT IRFFT", "IFFT2D IRFFT2D",
                                           "IFFT3D IRFFT3D"};
  for (int rank = 0; rank <= fft::kMostAxes; ++rank) {
    table.For(kForward[rank])
        .Plan("fourier", With(Transform, rank, /*is_inverse=*/false))
        .Hazard(MayOutgrowWorkspace<1>);
    table.For(kInverse[rank]).Plan("fourier", With(Transform, rank, /*is_inverse=*/true));
  }
  table.For("IFFT IFFT2D IFFT3D IFFTND").Hazard(MayOutgrowWorkspace<1>);
  table.For("IRFFT IRFFT2D IRFFT3D IRFFTND").Hazard(MayOutgrowWorkspace<2>);
  table.For("FFTND IFFTND IRFFT IRFFT2D IRFFT3D IRFFTND RFFT RFFT2D RFFT3D RFFTND")
      .WhenEmpty(AllZeros);
}

}  // namespace tf_int64::plans
