#include "runtime/counts/known_counts.h"

#include <algorithm>
#include <deque>
#include <mutex>
#include <set>

#include "plans/core/call.h"
#include "runtime/runtime.h"

namespace tf_int64 {
namespace {

constexpr size_t kKeptShapes = 256, kKeptDerived = 256;
// No memory holds more. Shape functions see such shapes in calls that are going to fail.
constexpr double kMostElements = 1e12;

// A hash meets these by chance less than once in 100,000 times.
constexpr int64_t kCloseBy = 1 << 10, kMostParts = 100, kLongRow = 1 << 18;

struct KnownShape {
  Shape sides;
  std::set<int64_t> products;
  int64_t elements() const { return *products.rbegin(); }
};

struct KnownCounts {
  std::mutex mutex;
  std::deque<KnownShape> shapes;
  std::deque<std::pair<int64_t, int64_t>> derived;  // A value, and its tensor's size.
};

KnownCounts& known_counts() {
  static auto* one = new KnownCounts;
  return *one;
}

std::set<int64_t> ProductsOf(const Shape& sides) {
  std::set<int64_t> products;
  for (int64_t side : sides) {
    for (int64_t earlier : Shape(products.begin(), products.end())) products.insert(earlier * side);
    products.insert(side);
  }
  return products;
}

bool IsClose(int64_t a, int64_t b) { return std::abs(a - b) <= kCloseBy; }

bool IsFractionOf(int64_t value, int64_t whole) {
  for (int64_t parts = 2; parts <= kMostParts; ++parts) {
    const int64_t rest = value * parts % whole;
    if (std::min(rest, whole - rest) < parts) return true;
  }
  return false;
}

}  // namespace

void LearnShape(Shape sides) {
  const double elements = std::accumulate(sides.begin(), sides.end(), 1.0, std::multiplies<>());
  if (elements <= kStockLimit || elements > kMostElements) return;
  sides.erase(std::remove(sides.begin(), sides.end(), 1), sides.end());
  std::sort(sides.begin(), sides.end());

  std::lock_guard lock(known_counts().mutex);
  std::deque<KnownShape>& shapes = known_counts().shapes;
  const auto same = std::find_if(shapes.begin(), shapes.end(),
                                 [&](const KnownShape& known) { return known.sides == sides; });
  if (same != shapes.end()) {
    std::rotate(same, same + 1, shapes.end());
    return;
  }
  shapes.push_back({sides, ProductsOf(sides)});
  if (shapes.size() > kKeptShapes) shapes.pop_front();
  knows_counts = true;
}

void LearnDerived(int64_t value, int64_t elements) {
  std::lock_guard lock(known_counts().mutex);
  auto& derived = known_counts().derived;
  derived.emplace_back(value, elements);
  if (derived.size() > kKeptDerived) derived.pop_front();
}

int64_t ElementsBehind(int64_t value) {
  std::lock_guard lock(known_counts().mutex);
  int64_t most = 0;
  for (const KnownShape& known : known_counts().shapes) {
    if (known.products.count(value)) most = std::max(most, known.elements());
  }
  for (const auto& [derived, elements] : known_counts().derived) {
    if (derived == value) most = std::max(most, elements);
  }
  return most;
}

int64_t ElementsNear(int64_t value) {
  std::lock_guard lock(known_counts().mutex);
  for (const KnownShape& known : known_counts().shapes) {
    if (value > known.elements() + kCloseBy) continue;
    if (IsFractionOf(value, known.elements())) return known.elements();
    for (int64_t count : known.products) {
      if (IsClose(value, count) || (count >= kLongRow && value % count == 0)) {
        return known.elements();
      }
    }
  }
  for (const auto& [derived, elements] : known_counts().derived) {
    if (derived > kStockLimit && IsClose(value, derived)) return elements;
  }
  return 0;
}

int64_t LargestKnownSize() {
  std::lock_guard lock(known_counts().mutex);
  int64_t most = 0;
  for (const KnownShape& known : known_counts().shapes) most = std::max(most, known.elements());
  return most;
}

bool IsCount(int64_t value) { return ElementsBehind(value) != 0; }

const void* KnowsCountsByte() { return &knows_counts; }

AsIfCountsWereKnown::AsIfCountsWereKnown() { knows_counts = true; }

AsIfCountsWereKnown::~AsIfCountsWereKnown() {
  std::lock_guard lock(known_counts().mutex);
  knows_counts = !known_counts().shapes.empty();
}

void ForgetCounts() {
  std::lock_guard lock(known_counts().mutex);
  known_counts().shapes.clear();
  known_counts().derived.clear();
  knows_counts = false;
}

}  // namespace tf_int64
