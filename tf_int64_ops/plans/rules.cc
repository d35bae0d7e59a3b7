#include "plans/rules.h"

namespace tf_int64 {
namespace plans {

// Each is at the end of the file of that name, in the folder of its family.
void AddConvolutionRules(RuleTable&);
void AddDepthwiseRules(RuleTable&);
void AddPoolingRules(RuleTable&);
void AddBlocksRules(RuleTable&);
void AddDiagonalsRules(RuleTable&);
void AddListsRules(RuleTable&);
void AddPadRules(RuleTable&);
void AddSliceRules(RuleTable&);
void AddStridedCopyRules(RuleTable&);
void AddMapRules(RuleTable&);
void AddOptimizersRules(RuleTable&);
void AddQuantizationRules(RuleTable&);
void AddCropsRules(RuleTable&);
void AddDetectionRules(RuleTable&);
void AddImagesRules(RuleTable&);
void AddResampleRules(RuleTable&);
void AddGatherRules(RuleTable&);
void AddScatterRules(RuleTable&);
void AddProductRules(RuleTable&);
void AddSolversRules(RuleTable&);
void AddSparseProductRules(RuleTable&);
void AddBatchNormRules(RuleTable&);
void AddLocalResponseRules(RuleTable&);
void AddSoftmaxRules(RuleTable&);
void AddBroadcastRules(RuleTable&);
void AddPassingRules(RuleTable&);
void AddRandomRules(RuleTable&);
void AddBlockLstmRules(RuleTable&);
void AddCtcRules(RuleTable&);
void AddCudnnRnnRules(RuleTable&);
void AddHistogramsRules(RuleTable&);
void AddReduceRules(RuleTable&);
void AddScanRules(RuleTable&);
void AddSegmentsRules(RuleTable&);
void AddSelectionRules(RuleTable&);
void AddSummaryRules(RuleTable&);
void AddUniqueRules(RuleTable&);
void AddUnsortedSegmentsRules(RuleTable&);
void AddFourierRules(RuleTable&);
void AddCsrRules(RuleTable&);
void AddEntriesRules(RuleTable&);
void AddSparseRules(RuleTable&);

}  // namespace plans

const RuleTable& Rules() {
  static const RuleTable* const rules = [] {
    using namespace plans;
    auto* table = new RuleTable;
    for (auto* add : {AddConvolutionRules,   AddDepthwiseRules,
                      AddPoolingRules,       AddBlocksRules,
                      AddDiagonalsRules,     AddListsRules,
                      AddPadRules,           AddSliceRules,
                      AddStridedCopyRules,   AddMapRules,
                      AddOptimizersRules,    AddQuantizationRules,
                      AddCropsRules,         AddDetectionRules,
                      AddImagesRules,        AddResampleRules,
                      AddGatherRules,        AddScatterRules,
                      AddProductRules,       AddSolversRules,
                      AddSparseProductRules, AddBatchNormRules,
                      AddLocalResponseRules, AddSoftmaxRules,
                      AddBroadcastRules,     AddPassingRules,
                      AddRandomRules,        AddBlockLstmRules,
                      AddCtcRules,           AddCudnnRnnRules,
                      AddHistogramsRules,    AddReduceRules,
                      AddScanRules,          AddSegmentsRules,
                      AddSelectionRules,     AddSummaryRules,
                      AddUniqueRules,        AddUnsortedSegmentsRules,
                      AddFourierRules,       AddCsrRules,
                      AddEntriesRules,       AddSparseRules}) {
      add(*table);
    }
    return table;
  }();
  return *rules;
}

}  // namespace tf_int64
