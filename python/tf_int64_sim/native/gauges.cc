#include "gauges.h"

#include <algorithm>
#include <fstream>
#include <sstream>
#include <vector>

#include "machine.h"

namespace sim {
namespace {

// The room that one bound leaves is `base + scale * value`, for a value that the kernel reports.
struct Gauge {
  int64_t base, scale;
  std::string field, file;

  int64_t Room() const {
    std::ifstream lines(file);
    std::string word;
    int64_t value = 0;
    while (lines >> word && word != field) continue;
    lines >> value;
    return base + scale * value;
  }
};

std::vector<Gauge> ParseGauges() {
  std::vector<Gauge> gauges;
  std::istringstream lines(settings().gauges);
  for (Gauge gauge; lines >> gauge.base >> gauge.scale >> gauge.field >> std::ws;) {
    std::getline(lines, gauge.file);
    gauges.push_back(gauge);
  }
  return gauges;
}

}  // namespace

int64_t HostRoom() {
  static const auto* gauges = new std::vector<Gauge>(ParseGauges());
  int64_t room = INT64_MAX;
  for (const Gauge& gauge : *gauges) room = std::min(room, gauge.Room());
  return room;
}

}  // namespace sim
