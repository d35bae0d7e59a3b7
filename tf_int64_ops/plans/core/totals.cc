#include "plans/core/totals.h"

#include "plans/core/parts.h"

namespace tf_int64::plans {

void Total::Add(Call& call, const Tensor& part) {
  type_ = part.dtype;
  const Type wide = type_ == Type::kInt32 ? Type::kInt64 : PartialType(type_);
  const Tensor term = CastTo(call, part.Flat(), wide);
  total_ = parts_ == 0 ? term : Apply(call, op_, {total_, term}, total_);
  ++parts_;
}

void RequireTotalsFitInt32(Call& call, const Tensor& wide) {
  const Tensor largest = Apply(call, "Max", {Apply(call, "Abs", {wide.Flat()}), Shape{0}});
  RequireFits(DownloadIntegers(call, largest)[0], Type::kInt32, "a total");
}

Tensor Total::Finish(Call& call, const Tensor& out) {
  if (type_ == Type::kInt32) RequireTotalsFitInt32(call, total_);
  return CastTo(call, total_, out.data ? out.dtype : type_, out);
}

}  // namespace tf_int64::plans
