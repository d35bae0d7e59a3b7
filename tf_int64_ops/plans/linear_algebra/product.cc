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

// The product is a total of plain ones. For its activation, the fused kernel then gets that total
// as the bias of a product that is 0.
void FusedProductOfLongRows(Call& call) {
  using namespace matmul;
  const bool transpose_a = call.flag("transpose_a"), transpose_b = call.flag("transpose_b");
  const Tensor out = call.AllocateOutput();
  const Type wide = PartialType(out.dtype);
  const Tensor sums = call.Temporary(wide, out.shape);
  Cut cut(call, /*spread=*/8);
  cut.In(kA, transpose_a ? "km" : "mk").In(kB, transpose_b ? "nk" : "kn").Out(sums, "mn");
  cut.PreferShared().Run([&](Piece& piece) {
    call.Run("MatMul", {CastTo(call, piece.input(kA), wide), CastTo(call, piece.input(kB), wide)},
             piece.outputs, {{"transpose_a", transpose_a}, {"transpose_b", transpose_b}});
  });
  Apply(call, "BiasAdd", {sums, CastTo(call, call.input(kBias).Flat(), wide)}, sums);
  const Tensor zeros = call.Temporary(wide, {out.size()});
  FillWith(call, zeros, nullptr);
  call.RunStock({{kA, zeros.View(0, {1, 1})},
                 {kB, zeros.View(0, transpose_b ? Shape{out.size(), 1} : Shape{1, out.size()})},
                 {kBias, sums.Flat()}},
                {out});
}

// The bias and the activation come after the whole inner sum.
void FusedProduct(Call& call) {
  if (call.input_count() != matmul::kBias + 1) throw Declined();
  if (call.dim(matmul::kA, call.flag("transpose_a") ? 0 : 1) > call.limit()) {
    return FusedProductOfLongRows(call);
  }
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
  table.For("TridiagonalMatMul").Plan("rows", TridiagonalProduct);
  table.For("Cross").Plan("rows", CrossProduct);
}

}  // namespace tf_int64::plans
