#include "counting.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <deque>
#include <iomanip>
#include <unordered_map>
#include <utility>

#include "machine.h"

namespace sim {
namespace {

constexpr uint64_t kSectorBytes = 32;
// The sample ends at either of these, with the block that reaches it.
constexpr uint64_t kMostBlocks = 1024, kMostInstructions = 50'000'000;
// Multiples of this fall evenly over a grid, whatever its period.
constexpr double kGoldenStep = 0.6180339887498949;

// One instruction's access by the lanes of a warp: each lane's n-th execution of it.
struct Request {
  std::array<uint64_t, kWarpSize> addresses;
  uint32_t lanes = 0;
};

struct Site {
  uint32_t bytes = 0;
  std::array<uint64_t, kWarpSize> executions{};
  uint64_t ended = 0;
  std::deque<Request> open;
};

struct Tally : Counters {
  Tally() : Counters{0, 0, 0, 0, Note} {}

  static void Note(Counters* counters, u32 thread, u32 number, u64 address, u32 bytes) {
    if (IsOnChip(address, 0)) return;
    auto& tally = *static_cast<Tally*>(counters);
    Site& site = tally.sites[uint64_t{number} << 32 | thread / kWarpSize];
    site.bytes = bytes;
    const uint64_t at = site.executions[thread % kWarpSize]++ - site.ended;
    Request& request = at < site.open.size() ? site.open[at] : site.open.emplace_back();
    request.addresses[request.lanes++] = address;
    if (request.lanes < kWarpSize) return;
    tally.End(request, bytes);
    site.open.pop_front();
    ++site.ended;
  }

  void End(Request& request, uint32_t bytes) {
    const auto first = request.addresses.begin();
    std::sort(first, first + request.lanes);
    const auto end = std::unique(first, first + request.lanes);
    const auto same_sector = [](uint64_t a, uint64_t b) {
      return a / kSectorBytes == b / kSectorBytes;
    };
    const uint64_t distinct = (end - first) * bytes;
    ++requests;
    least_sectors += (distinct + kSectorBytes - 1) / kSectorBytes;
    sectors += std::unique(first, end, same_sector) - first;
    bytes_by_width[__builtin_ctz(bytes)] += distinct;
  }

  void EndBlock() {
    for (auto& [unused, site] : sites) {
      for (Request& request : site.open) End(request, site.bytes);
    }
    sites.clear();
  }

  std::unordered_map<uint64_t, Site> sites;
  uint64_t requests = 0, sectors = 0, least_sectors = 0;
  std::array<uint64_t, 6> bytes_by_width{};  // For accesses of 1, 2, 4 and so on.
};

}  // namespace

std::optional<BlockFault> CountGrid(CUfunction function, const Block& launch, uint64_t blocks) {
  Tally tally;
  Block shape = launch;
  shape.counters = &tally;
  BlockRunner runner(*function->info, shape, 0);
  // A block that polls needs the earlier ones to have run.
  const bool in_order = blocks <= kMostBlocks || function->info->polls;
  uint64_t ran = 0;
  for (; ran < std::min(blocks, kMostBlocks) && tally.instructions < kMostInstructions; ++ran) {
    const uint64_t block = in_order ? ran : std::fmod((ran + 1) * kGoldenStep, 1) * blocks;
    if (auto fault = runner.Run(block)) return fault;
    tally.EndBlock();
  }
  std::ostringstream json;
  json << std::setprecision(12) << "{\"kernel\": \"" << function->name
       << "\", \"block_threads\": " << shape.ntid[0] * shape.ntid[1] * shape.ntid[2]
       << ", \"shared_bytes\": " << shape.shared_bytes;
  const double scale = 1. * blocks / ran;
  for (const auto& [name, count] : {std::pair("instructions", tally.instructions),
                                    {"divisions", tally.divisions},
                                    {"wide_divisions", tally.wide_divisions},
                                    {"atomics", tally.atomics},
                                    {"requests", tally.requests},
                                    {"sectors", tally.sectors},
                                    {"least_sectors", tally.least_sectors}}) {
    json << ", \"" << name << "\": " << count * scale;
  }
  const char* before = ", \"bytes_by_width\": [";
  for (uint64_t bytes : tally.bytes_by_width) json << std::exchange(before, ", ") << bytes * scale;
  Log(Cat("counts ", SaveImage(function->module), "\t", json.str(), "]}"));
  return std::nullopt;
}

}  // namespace sim
