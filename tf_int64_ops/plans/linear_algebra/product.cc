// Product: matrix products are cut along their batch, rows (m), columns (n) or inner axis (k).

#include "plans/core/cut.h"
#include "plans/core/rows.h"
#include "plans/core/rule.h"

namespace tf_int64::plans {
namespace {

// Only the fused op has the bias.
namespace matmul {
enum Input { kA, kB, kBias };
}

namespace sparse_matmul {
enum Input { kAIndices, kAValues, kAShape, kB };
}

// The labels of a tensor whose leading axes are the last ones of `batch`.
std::string Batched(const std::string& batch, int rank, const std::string& before,
                    const std::string& after = "") {
  const int64_t count = rank - static_cast<int64_t>(before.size() + after.size());
  if (count < 0) throw InvalidArgument("a tensor has too few axes");
  return before + batch.substr(batch.size() - count) + after;
}

// `inner` labels the inner axis, and is '.' if that must stay whole.
Cut Matrices(Call& call, bool transpose_a, bool transpose_b, char inner) {
  using namespace matmul;
  const Tensor out = call.AllocateOutput();
  const std::string batch = Labels(out.rank()), k(1, inner);
  Cut cut(call);
  cut.In(kA, Batched(batch, call.rank(kA), "", transpose_a ? k + "m" : "m" + k));
  cut.In(kB, Batched(batch, call.rank(kB), "", transpose_b ? "n" + k : k + "n"));
  cut.Out(out, Batched(batch, out.rank(), "", "mn")).PreferShared();
  return cut;
}

void MatrixProduct(Call& call) {
  Matrices(call, call.flag("transpose_a"), call.flag("transpose_b"), /*inner=*/'k').Run();
}

// The bias and the activation come after the whole inner sum.
void FusedProduct(Call& call) {
  if (call.input_count() != matmul::kBias + 1) throw Declined();
  Matrices(call, call.flag("transpose_a"), call.flag("transpose_b"), /*inner=*/'.')
      .In(matmul::kBias, call.input(matmul::kBias).Flat(), "n")
      .Run();
}

void BatchProduct(Call& call) {
  Matrices(call, call.flag("adj_x"), call.flag("adj_y"), /*inner=*/'k').Run();
}

// The kernel copies its operands into the order of a matrix product, and its result back.
void Einsum(Call& call) {
  std::string equation = call.string_attribute("equation");
  const size_t arrow = equation.find("->");
  // Off its diagonal an output with a repeated label has zeros, which no piece would write. So
  // that axis stays whole. It is marked otherwise at first, since dots also make up an ellipsis.
  constexpr char kRepeated = '!';
  for (char label : equation.substr(arrow + 2)) {
    if (label != '.' && std::count(equation.begin() + arrow, equation.end(), label) > 1) {
      std::replace(equation.begin(), equation.end(), label, kRepeated);
    }
  }
  const Tensor out = call.AllocateOutput();
  const std::string batch = Labels(out.rank() + call.rank(0) + call.rank(call.input_count() - 1));
  const auto labels = [&](std::string term, int rank) {
    const size_t dots = term.find("...");
    if (dots != term.npos) term = Batched(batch, rank, term.substr(0, dots), term.substr(dots + 3));
    std::replace(term.begin(), term.end(), kRepeated, '.');
    return term;
  };
  Cut cut(call, /*spread=*/4);
  for (size_t i = 0, start = 0; start <= arrow; ++i) {
    const size_t end = std::min(equation.find(',', start), arrow);
    cut.In(i, labels(equation.substr(start, end - start), call.rank(i)));
    start = end + 1;
  }
  cut.Out(out, labels(equation.substr(arrow + 2), out.rank())).PreferShared().Run();
}

// The kernel has a thread for each stored value (v) and each column of the result, and adds up
// 16-bit numbers in a float32 temporary.
void SparseProduct(Call& call) {
  using namespace sparse_matmul;
  const Tensor out = call.AllocateOutput();
  Cut cut(call, /*spread=*/out.element_bytes == 2 ? 2 : 1);
  cut.In(kAIndices, "v.").In(kAValues, "v").In(kB, call.flag("adjoint_b") ? "n." : ".n");
  cut.Out(out, ".n").Hidden({call.size(kAValues), out.shape[1]}, "vn").Run();
}

// The result's columns are the dense matrix's axis that is not summed over.
double SparseProductBound(const CallSizes& call) {
  using namespace sparse_matmul;
  if (call.rank(kB) != 2) return 0;
  const int column_axis = call.flag("adjoint_b") ? 0 : 1;
  const int64_t rows = call.integer(kAShape, call.flag("adjoint_a") ? 1 : 0);
  return static_cast<double>(call.dim(kB, column_axis)) * std::max(call.size(kAValues), rows);
}

void TridiagonalProduct(Call& call) {
  Rows(call).EveryInput(PerRow::kMatrix).Out(PerRow::kMatrix).Run();
}

void CrossProduct(Call& call) { Rows(call).EveryInput(PerRow::kVector).Out(PerRow::kVector).Run(); }

// The kernel gives zeros for a sum of no terms, without the bias and the activation. It gets a sum
// of one term that is 0.
void EmptyFusedProduct(Call& call) {
  if (!Product(call.output_shape())) throw Declined();
  Replaced factors;
  for (int i : {matmul::kA, matmul::kB}) {
    Tensor factor = call.input(i);
    std::replace(factor.shape.begin(), factor.shape.end(), int64_t{0}, int64_t{1});
    factor = TemporaryLike(call, factor);
    FillWith(call, factor, nullptr);
    factors.emplace_back(i, factor);
  }
  call.RunStock(factors, {call.AllocateOutput()});
}

}  // namespace

void AddProductRules(RuleTable& table) {
  table.For("MatMul").Plan("product", MatrixProduct);
  table.For("_FusedMatMul")
      .Plan("product", FusedProduct)
      .WhenEmpty(EmptyFusedProduct, /*inputs=*/2);
  table.For("BatchMatMul BatchMatMulV2 BatchMatMulV3").Plan("product", BatchProduct);
  // It uses the kernel of Transpose.
  table.For("Einsum").Plan("product", Einsum).Above(kHalfLimit);
  table.For("SparseTensorDenseMatMul").Plan("product", SparseProduct).WorkBound(SparseProductBound);
  table.For("TridiagonalMatMul").Plan("rows", TridiagonalProduct);
  table.For("Cross").Plan("rows", CrossProduct);
}

}  // namespace tf_int64::plans
