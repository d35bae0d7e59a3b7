// Product: matrix products are cut along their batch, rows, columns or inner axis.

#include "plans/core/cut.h"
#include "plans/core/rows.h"
#include "plans/core/rule.h"

namespace tf_int64::plans {
namespace {

// The labels of a tensor whose leading axes are the last ones of `batch`.
std::string Batched(const std::string& batch, int rank, const std::string& before,
                    const std::string& after = "") {
  const int64_t count = rank - static_cast<int64_t>(before.size() + after.size());
  if (count < 0) throw InvalidArgument("a tensor has too few axes");
  return before + batch.substr(batch.size() - count) + after;
}

Cut Matrices(Call& call, bool transpose_a, bool transpose_b, char inner) {
  const Tensor out = call.AllocateOutput();
  const std::string batch = Labels(out.rank()), k(1, inner);
  Cut cut(call);
  cut.In(0, Batched(batch, call.rank(0), "", transpose_a ? k + "m" : "m" + k));
  cut.In(1, Batched(batch, call.rank(1), "", transpose_b ? "n" + k : k + "n"));
  cut.Out(out, Batched(batch, out.rank(), "", "mn")).PreferShared();
  return cut;
}

void MatrixProduct(Call& call) {
  Matrices(call, call.flag("transpose_a"), call.flag("transpose_b"), 'k').Run();
}

// The bias and the activation come after the whole inner sum.
void FusedProduct(Call& call) {
  if (call.input_count() != 3) throw Declined();
  Matrices(call, call.flag("transpose_a"), call.flag("transpose_b"), '.')
      .In(2, call.input(2).Flat(), "n")
      .Run();
}

void BatchProduct(Call& call) { Matrices(call, call.flag("adj_x"), call.flag("adj_y"), 'k').Run(); }

// The kernel copies its operands into the order of a matrix product, and its result back.
void Einsum(Call& call) {
  std::string equation = call.string_attribute("equation");
  const size_t arrow = equation.find("->");
  // Off its diagonal an output with a repeated label has zeros, which no piece would write.
  for (char label : equation.substr(arrow + 2)) {
    if (label != '.' && std::count(equation.begin() + arrow, equation.end(), label) > 1) {
      std::replace(equation.begin(), equation.end(), label, '!');
    }
  }
  const Tensor out = call.AllocateOutput();
  const std::string batch = Labels(out.rank() + call.rank(0) + call.rank(call.input_count() - 1));
  const auto labels = [&](std::string term, int rank) {
    const size_t dots = term.find("...");
    if (dots != term.npos) term = Batched(batch, rank, term.substr(0, dots), term.substr(dots + 3));
    std::replace(term.begin(), term.end(), '!', '.');
    return term;
  };
  Cut cut(call, 4);
  for (size_t i = 0, start = 0; start <= arrow; ++i) {
    const size_t end = std::min(equation.find(',', start), arrow);
    cut.In(i, labels(equation.substr(start, end - start), call.rank(i)));
    start = end + 1;
  }
  cut.Out(out, labels(equation.substr(arrow + 2), out.rank())).PreferShared().Run();
}

// The kernel has a thread for each stored value and each column of the result, and adds up 16-bit
// numbers in a float32 temporary.
void SparseProduct(Call& call) {
  const Tensor out = call.AllocateOutput();
  Cut cut(call, out.element_bytes == 2 ? 2 : 1);
  cut.In(0, "v.").In(1, "v").In(3, call.flag("adjoint_b") ? "n." : ".n").Out(out, ".n");
  cut.Hidden({call.size(1), out.shape[1]}, "vn").Run();
}

// The result's columns are the dense matrix's axis that is not summed over.
double SparseProductBound(const CallSizes& call) {
  if (call.rank(3) != 2) return 0;
  const int summed = call.flag("adjoint_b");
  const int64_t rows = call.integer(2, call.flag("adjoint_a"));
  return static_cast<double>(call.dim(3, 1 - summed)) * std::max(call.size(1), rows);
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
  for (int i : {0, 1}) {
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
