#include "runtime/counts/true_results.h"

#include <cmath>

#include "runtime/call/describe.h"
#include "runtime/counts/known_counts.h"

namespace tf_int64 {
namespace {

constexpr tf::DataType kCastFrom[] = {tf::DT_INT64, tf::DT_FLOAT, tf::DT_DOUBLE};

template <class T>
Extremes ExtremesOf(const T* values, int64_t count) {
  T least = values[0], greatest = values[0];
  for (int64_t i = 1; i < count; ++i) {
    least = std::min(least, values[i]);
    greatest = std::max(greatest, values[i]);
  }
  return {static_cast<double>(least), static_cast<double>(greatest)};
}

const int32_t* Int32s(const tf::Tensor& x) { return static_cast<const int32_t*>(x.data()); }
Extremes ExtremesOf(const tf::Tensor& x) { return ExtremesOf(Int32s(x), x.NumElements()); }

constexpr Extremes kNoValues{INFINITY, -INFINITY};

void Include(Extremes& extremes, double value) {
  extremes = {std::min(extremes.least, value), std::max(extremes.greatest, value)};
}

bool FitsInt32(const Extremes& values) {
  return values.least >= INT32_MIN && values.greatest <= INT32_MAX;
}

// Where the element at `position` of `whole` comes from, in a tensor that is broadcast to it.
int64_t OffsetIn(const Shape& shape, const Shape& whole, int64_t position) {
  int64_t offset = 0, stride = 1;
  for (size_t from_end = 1; from_end <= shape.size(); ++from_end) {
    const int64_t side = shape.end()[-from_end], whole_side = whole.end()[-from_end];
    if (side > 1) offset += position % whole_side * stride;
    position /= whole_side;
    stride *= side;
  }
  return offset;
}

std::optional<Shape> BroadcastTogether(Shape a, Shape b) {
  if (a.size() < b.size()) std::swap(a, b);
  for (size_t from_end = 1; from_end <= b.size(); ++from_end) {
    int64_t &side = a.end()[-from_end], other = b.end()[-from_end];
    if (side != other && side != 1 && other != 1) return std::nullopt;
    side = std::max(side, other);
  }
  return a;
}

double Combined(const CountingOp& op, double a, double b) {
  if (op.name == "Pow") return std::pow(a, b);
  if (op.form == Form::kProduct) return a * b;
  return op.name == "Sub" ? a - b : a + b;
}

absl::Status CheckPair(const CountingOp& op, const tf::Tensor& a, const tf::Tensor& b) {
  Arithmetic call{&op, {ExtremesOf(a), ExtremesOf(b)}, kNoValues};
  if (op.name == "Pow") call.operands[1] = call.operands[0];  // The factors are the base.
  if (!ElementsCounted(call)) return absl::OkStatus();
  const Shape of_a = Describe(a).shape, of_b = Describe(b).shape;
  const std::optional<Shape> whole = BroadcastTogether(of_a, of_b);
  if (!whole) return absl::OkStatus();

  const Extremes second = op.name == "Pow" ? ExtremesOf(b) : call.operands[1];
  for (double x : {call.operands[0].least, call.operands[0].greatest}) {
    for (double y : {second.least, second.greatest}) Include(call.result, Combined(op, x, y));
  }
  // Those bounds are reached only if each value of one meets each value of the other.
  const int64_t size = Product(*whole);
  if (!FitsInt32(call.result) && size / a.NumElements() != b.NumElements()) {
    call.result = kNoValues;
    for (int64_t i = 0; i < size; ++i) {
      Include(call.result, Combined(op, Int32s(a)[OffsetIn(of_a, *whole, i)],
                                    Int32s(b)[OffsetIn(of_b, *whole, i)]));
    }
  }
  return RequireCountFits(call);
}

// Grappler makes one op of a chain of additions.
absl::Status CheckTerms(const CountingOp& op, const std::vector<tf::Tensor>& terms) {
  Arithmetic call{&op, {}, kNoValues};
  for (const tf::Tensor& term : terms) {
    if (term.shape() != terms[0].shape()) return absl::OkStatus();
    if (!ElementsCounted(call)) call.operands[0] = ExtremesOf(term);
  }
  if (!ElementsCounted(call)) return absl::OkStatus();
  for (int64_t i = 0; i < terms[0].NumElements(); ++i) {
    double sum = 0;
    for (const tf::Tensor& term : terms) sum += Int32s(term)[i];
    Include(call.result, sum);
  }
  return RequireCountFits(call);
}

// A scan is judged by its last result, which is its greatest if no term is negative.
Extremes TrueTotals(const tf::Tensor& x, const std::vector<bool>& along, bool multiplies,
                    OmittedTerms omitted) {
  Shape shape = Describe(x).shape, kept = shape;
  for (size_t axis = 0; axis < kept.size(); ++axis) kept[axis] = along[axis] ? 1 : kept[axis];
  const bool omits = omitted.first || omitted.last;
  const size_t scanned = absl::c_find(along, true) - along.begin();
  // Neighbouring terms of one total are taken in a run.
  int64_t run = 1;
  for (size_t axis = shape.size(); !omits && axis-- && kept[axis] == 1;) run *= shape[axis];

  std::vector<double> totals(Product(kept), multiplies ? 1 : 0);
  for (int64_t first = 0; first < x.NumElements(); first += run) {
    if (omits) {
      const int64_t at = first / Product(shape, scanned + 1) % shape[scanned];
      if (at == (omitted.first ? 0 : shape[scanned] - 1)) continue;
    }
    const int32_t* terms = Int32s(x) + first;
    double& total = totals[OffsetIn(kept, shape, first)];
    total = multiplies ? std::accumulate(terms, terms + run, total, std::multiplies<>())
                       : total + std::accumulate(terms, terms + run, int64_t{0});
  }
  return ExtremesOf(totals.data(), totals.size());
}

absl::Status CheckTotals(const CountingOp& op, const tf::OpKernel& kernel, const tf::Tensor& x,
                         const tf::Tensor& axes) {
  if (op.form == Form::kTotal && !MayTotalCounts(x.NumElements())) return absl::OkStatus();
  const std::optional<std::vector<bool>> along = AxesOfTotal(x.dims(), axes);
  if (!along) return absl::OkStatus();
  Arithmetic call{&op, {ExtremesOf(x)}, {}, x.NumElements()};
  for (int axis = 0; axis < x.dims(); ++axis) call.terms *= (*along)[axis] ? x.dim_size(axis) : 1;
  if (!ElementsCounted(call)) return absl::OkStatus();
  const Extremes bounds{call.operands[0].least * call.terms,
                        call.operands[0].greatest * call.terms};
  const bool has_many_totals = call.terms < call.size;
  if (op.form == Form::kTotal && has_many_totals && FitsInt32(bounds)) return absl::OkStatus();
  call.result = TrueTotals(x, *along, op.form == Form::kRunProduct, OmittedBy(kernel));
  return RequireCountFits(call);
}

template <class T>
absl::Status CheckCast(const CountingOp& op, const tf::Tensor& x) {
  const T* values = static_cast<const T*>(x.data());
  const Extremes extremes = ExtremesOf(values, x.NumElements());
  Arithmetic call{&op, {extremes}, extremes};
  constexpr int64_t kNotInOrderByChance = 10;
  const int64_t size = x.NumElements();
  call.is_no_hash =
      std::is_floating_point_v<T> ||
      (size >= kNotInOrderByChance && extremes.least < extremes.greatest &&
       extremes.greatest <= LargestKnownSize() && std::is_sorted(values, values + size));
  return RequireCountFits(call);
}

}  // namespace

std::optional<std::vector<bool>> AxesOfTotal(int rank, const tf::Tensor& axes) {
  std::vector<bool> along(rank);
  for (int64_t i = 0; i < axes.NumElements(); ++i) {
    const int64_t axis = IntegerAt(axes.data(), TypeOf(axes.dtype()), i);
    if (axis < -rank || axis >= rank) return std::nullopt;
    along[(axis + rank) % rank] = true;
  }
  return along;
}

OmittedTerms OmittedBy(const tf::OpKernel& kernel) {
  bool exclusive = false, reverse = false;
  TryGetNodeAttr(kernel.def(), "exclusive", &exclusive);
  TryGetNodeAttr(kernel.def(), "reverse", &reverse);
  return {exclusive && reverse, exclusive && !reverse};
}

absl::Status CheckArithmetic(const tf::OpKernel& kernel, const std::vector<tf::Tensor>& inputs) {
  const CountingOp& op = *FindCountingOp(kernel.type_string_view());
  if (absl::c_any_of(inputs, [](const tf::Tensor& x) { return x.NumElements() == 0; })) {
    return absl::OkStatus();
  }
  switch (op.form) {
    case Form::kProduct:
    case Form::kSum:
      return op.name == "AddN" ? CheckTerms(op, inputs) : CheckPair(op, inputs[0], inputs.back());
    case Form::kTotal:
    case Form::kRunProduct:
      return CheckTotals(op, kernel, inputs[0], inputs[1]);
    case Form::kCast:
      if (inputs[0].dtype() == tf::DT_FLOAT) return CheckCast<float>(op, inputs[0]);
      if (inputs[0].dtype() == tf::DT_DOUBLE) return CheckCast<double>(op, inputs[0]);
      return CheckCast<int64_t>(op, inputs[0]);
  }
  return absl::OkStatus();
}

bool ComputesInInt32(const tf::OpKernel& kernel) {
  const CountingOp* op = FindCountingOp(kernel.type_string_view());
  if (!op || kernel.output_type(0) != tf::DT_INT32) return false;
  return op->form != Form::kCast || absl::c_linear_search(kCastFrom, kernel.input_type(0));
}

}  // namespace tf_int64
