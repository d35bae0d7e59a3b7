#include "runtime/counts/wrapping.h"

#include <cmath>

#include "runtime/counts/known_counts.h"
#include "runtime/dispatch/guard.h"

namespace tf_int64 {
namespace {

// A smaller number may equal a side by chance, as a hash's 31 or 256 does.
constexpr double kDistinctive = 1 << 15;
// How many times its tensor's size a count may be: its bytes, or the total of a tensor of bytes.
// Most hashes go far past these.
constexpr double kBytesOfElement = 16, kLargestByte = 256;

double Magnitude(const Extremes& values) { return std::max(-values.least, values.greatest); }

int64_t BehindValue(double value) { return std::abs(value) < 0x1p62 ? ElementsBehind(value) : 0; }

// A range up to a count ends one short of it.
int64_t BehindOperand(const Extremes& values) {
  const bool may_be_range = values.least == 0 && values.greatest >= kDistinctive;
  return std::max(BehindValue(values.greatest),
                  may_be_range ? BehindValue(values.greatest + 1) : 0);
}

int64_t BehindDistinctive(const Extremes& values) {
  return values.greatest >= kDistinctive ? BehindOperand(values) : 0;
}

// The greatest result that is taken for a count.
double Reach(const Arithmetic& call, int64_t elements) {
  const auto& [a, b] = call.operands;
  switch (call.op->form) {
    case Form::kProduct:
      if (BehindOperand(a) && BehindOperand(b)) return INFINITY;
      return BehindDistinctive(a) || BehindDistinctive(b) ? kBytesOfElement * elements : elements;
    case Form::kTotal:
      return call.size > kStockLimit ? INFINITY : kLargestByte * elements;
    case Form::kSum:
    case Form::kRunProduct:
    case Form::kCast:
      return kBytesOfElement * elements;
  }
  return 0;
}

std::string InWords(double value) {
  return std::abs(value) < 0x1p53 ? WithCommas(value) : absl::StrCat("about ", value);
}

}  // namespace

const CountingOp* FindCountingOp(std::string_view name) {
  for (const CountingOp& op : kCountingOps) {
    if (op.name == name) return &op;
  }
  return nullptr;
}

bool MayTotalCounts(int64_t size) { return size > kStockLimit || ElementsBehind(size); }

int64_t ElementsCounted(const Arithmetic& call) {
  const auto& [a, b] = call.operands;
  switch (call.op->form) {
    case Form::kProduct:
      return std::max(BehindOperand(a), BehindOperand(b));
    case Form::kSum:
      return std::max(BehindDistinctive(a), BehindDistinctive(b));
    case Form::kRunProduct:
      // In a compiled function, the length that a mask leaves is not known, but the other sides
      // are.
      return a.least >= 0 ? std::max(BehindOperand(a), BehindValue(a.least)) : 0;
    case Form::kTotal:
      // A hash of each short row has terms of both signs.
      if (call.size > kStockLimit) {
        return a.least >= 0 || call.terms >= kDistinctive ? call.size : 0;
      }
      return a.least >= 0 ? ElementsBehind(call.size) : 0;
    case Form::kCast:
      // A hash's 32 bits are often cast from int64, and so is each such constant in Python.
      if (a.least < 0 || a.greatest <= kStockLimit || a.greatest >= 0x1p53) return 0;
      return call.is_no_hash ? LargestKnownSize() : ElementsNear(a.greatest);
  }
  return 0;
}

absl::Status RequireCountFits(const Arithmetic& call) {
  const int64_t elements = ElementsCounted(call);
  if (!elements) return absl::OkStatus();
  const auto [least, greatest] = call.result;
  if (least >= INT32_MIN && greatest <= INT32_MAX) {
    if (greatest >= kDistinctive) LearnDerived(greatest, elements);
    return absl::OkStatus();
  }
  if (Magnitude(call.result) > Reach(call, elements)) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      call.op->name, ": the result reaches ", InWords(greatest > INT32_MAX ? greatest : least),
      ", which int32 can't hold. It is a count or a position in a tensor of ", WithCommas(elements),
      " elements. Compute it in int64: use out_type=tf.int64 in tf.shape and tf.size, or cast to "
      "tf.int64 first. Arithmetic that is meant to wrap can use tf.uint32."));
}

}  // namespace tf_int64
