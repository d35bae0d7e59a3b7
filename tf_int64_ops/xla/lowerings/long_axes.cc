// Ops whose lowerings by TensorFlow hold the length of an axis, or a count of elements, in an int.
#include "xla/lowerings/large.h"

namespace tf_int64 {
namespace {

using xla::XlaOp;

xla::PrimitiveType TypeOfSum(xla::PrimitiveType terms) {
  if (xla::primitive_util::IsUnsignedIntegralType(terms)) return xla::U64;
  if (xla::primitive_util::IsSignedIntegralType(terms)) return xla::S64;
  return terms == xla::F64 ? xla::F64 : xla::F32;
}

// False unless the input holds an axis of `x`, which it then gives as one from the start.
bool FindAxis(Translation& call, int input, const xla::Shape& x, int64_t& axis) {
  const int64_t rank = x.dimensions().size();
  std::vector<int64_t> given;
  if (!call.ConstantInputReshapedToIntVector(input, &given).ok() || given.size() != 1) return false;
  axis = given[0] + (given[0] < 0 ? rank : 0);
  return 0 <= axis && axis < rank;
}

bool SplitInto(Translation& call, XlaOp x, int64_t axis, const Shape& lengths) {
  const xla::Shape shape = ShapeOf(x);
  if (!shape.is_static() || int(lengths.size()) != call.num_outputs() ||
      *absl::c_min_element(lengths) < 0 ||
      absl::c_accumulate(lengths, absl::int128{0}) != shape.dimensions(axis)) {
    return false;
  }
  int64_t first = 0;
  for (size_t i = 0; i < lengths.size(); first += lengths[i++]) {
    call.SetOutput(i, xla::SliceInDim(x, first, first + lengths[i], 1, axis));
  }
  return true;
}

}  // namespace

// Stock takes an axis's length as an int32.
bool LowerMean(Translation& call, const xla::Shape& x) {
  std::vector<int64_t> axes;
  bool keeps = false;
  if (!x.is_static() || xla::ShapeUtil::ElementIsComplex(x) ||
      !call.ConstantInputReshapedToIntVector(1, &axes).ok() ||
      !TryGetNodeAttr(call.op_kernel().def(), "keep_dims", &keeps)) {
    return false;
  }
  const int64_t rank = x.dimensions().size();
  for (int64_t& axis : axes) axis += axis < 0 ? rank : 0;
  std::vector<int64_t> reduced, result;
  int64_t count = 1, longest = 0;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const int64_t length = x.dimensions(axis);
    const bool is_reduced = absl::c_linear_search(axes, axis);
    if (keeps || !is_reduced) result.push_back(is_reduced ? 1 : length);
    if (!is_reduced) continue;
    reduced.push_back(axis);
    count *= length;
    longest = std::max(longest, length);
  }
  if (longest <= Lowered(kStockLimit) || reduced.size() != axes.size()) return false;

  const xla::PrimitiveType type = TypeOfSum(x.element_type());
  const XlaOp sum = Sum(xla::ConvertElementType(call.Input(0), type), type, reduced);
  const XlaOp mean = sum / xla::ScalarLike(sum, count);
  call.SetOutput(0, xla::Reshape(xla::ConvertElementType(mean, x.element_type()), result));
  return true;
}

bool LowerSplit(Translation& call, const xla::Shape& x) {
  enum { kAxis, kValue };
  int64_t axis = 0;
  const int parts = call.num_outputs();
  return FindAxis(call, kAxis, x, axis) &&
         SplitInto(call, call.Input(kValue), axis, Shape(parts, x.dimensions(axis) / parts));
}

bool LowerUnevenSplit(Translation& call, const xla::Shape& x) {
  enum { kValue, kLengths, kAxis };
  int64_t axis = 0;
  Shape lengths;
  if (!FindAxis(call, kAxis, x, axis) || !call.ConstantInputAsIntVector(kLengths, &lengths).ok()) {
    return false;
  }
  if (const auto open = absl::c_find(lengths, -1); open != lengths.end()) {
    *open = static_cast<int64_t>(x.dimensions(axis) - absl::c_accumulate(lengths, absl::int128{1}));
  }
  return SplitInto(call, call.Input(kValue), axis, lengths);
}

bool LowerBand(Translation& call, const xla::Shape& x) {
  enum { kMatrices, kLower, kUpper };
  const Shape sizes = SizesOf(x);
  const int rank = sizes.size();
  if (!x.is_static() || rank < 2 || BoundsOf(call, kLower).dims() ||
      BoundsOf(call, kUpper).dims() ||
      std::max(sizes[rank - 2], sizes[rank - 1]) <= Lowered(kStockLimit)) {
    return false;
  }
  const xla::Shape places = xla::ShapeUtil::MakeShape(xla::S64, sizes);
  const XlaOp below =
      xla::Iota(call.builder(), places, rank - 2) - xla::Iota(call.builder(), places, rank - 1);
  const auto is_within = [&](XlaOp distance, int input) {
    const XlaOp width = xla::ConvertElementType(call.Input(input), xla::S64);
    return xla::Or(xla::Lt(width, xla::ZerosLike(width)), xla::Le(distance, width));
  };
  call.SetOutput(0, xla::Select(xla::And(is_within(below, kLower), is_within(-below, kUpper)),
                                call.Input(kMatrices), xla::ZerosLike(call.Input(kMatrices))));
  return true;
}

// A tensor that is no scalar is true unless it is empty.
bool LowerToBool(Translation& call, const xla::Shape& x) {
  XlaOp has_elements = xla::ConstantR0(call.builder(), true);
  for (int axis = 0; axis < int(x.dimensions().size()); ++axis) {
    if (!x.is_dynamic_dimension(axis)) continue;
    const XlaOp length = xla::GetDimensionSize(call.Input(0), axis);
    has_elements = xla::And(has_elements, xla::Ne(length, xla::ZerosLike(length)));
  }
  call.SetOutput(0, has_elements);
  return true;
}

// Stock sorts every element by its partition, in a flat tensor of twice the size. This finds each
// partition's rows, and gathers them.
bool LowerPartition(Translation& call, const xla::Shape& x) {
  enum { kData, kPartitions };
  const xla::Shape of_ids = ShapeOf(call.Input(kPartitions));
  const Shape sizes = SizesOf(x), leading = SizesOf(of_ids);
  const int64_t rows = Product(leading);
  if (!x.is_static() || !of_ids.is_static() || rows > kStockLimit ||
      leading.size() > sizes.size() || !std::equal(leading.begin(), leading.end(), sizes.begin())) {
    return false;
  }
  Shape row(sizes.begin() + leading.size(), sizes.end());
  row.insert(row.begin(), rows);
  const XlaOp table = xla::Reshape(call.Input(kData), row);
  const XlaOp ids = xla::Reshape(call.Input(kPartitions), {rows});
  row[0] = 1;
  xla::GatherDimensionNumbers numbers;
  numbers.set_index_vector_dim(1);
  numbers.add_start_index_map(0);
  numbers.add_collapsed_slice_dims(0);
  for (size_t axis = 1; axis < row.size(); ++axis) numbers.add_offset_dims(axis);
  tf::NodeDef where;
  where.set_name(call.op_kernel().name());
  where.set_op("Where");
  where.add_input("members");
  tf::AddNodeAttr("T", tf::DT_BOOL, &where);
  for (int i = 0; i < call.num_outputs(); ++i) {
    const Operand is_member{xla::Eq(ids, xla::ScalarLike(ids, i)), tf::DT_BOOL};
    call.SetOutput(i, xla::Gather(table, LowerByStock(call, where, {is_member})[0], numbers, row));
  }
  return true;
}

}  // namespace tf_int64
