#include "convolution.h"

#include <algorithm>

#include "cores.h"
#include "machine.h"

namespace sim {
namespace {

// The numbers in one run of patches: they should stay in the CPU's cache.
constexpr int64_t kPatchNumbers = 1 << 17;

// One sample's convolution from a `source` image to a `target` image. A row of `patches` holds the
// source pixels under one target pixel, so each pass is a product with the filter, which is laid
// out [target channel, tap, source channel].
template <class T>
class Patches {
 public:
  Patches(const Images& source, const Images& target, const Window& window, int64_t groups)
      : source_(source),
        target_(target),
        window_(window),
        groups_(groups),
        in_(source.channels / groups),
        out_(target.channels / groups),
        width_(Volume(window.size) * in_),
        rows_(std::min(target.pixels(), std::max<int64_t>(kPatchNumbers / width_, 256))),
        patches_(rows_ * width_) {}

  void Gather(const std::vector<T>& source, const T* filter, std::vector<T>& target) {
    target.resize(target_.sample_size());
    ForEachRun([&](const Run& run) {
      Unfold(run, source);
      MultiplyMatrices<T>(run.rows, out_, width_, {patches_.data(), width_},
                          {filter + run.filter, width_, 'T'}, false, &target[run.target],
                          target_.channels);
    });
  }

  void Scatter(const std::vector<T>& target, const T* filter, std::vector<T>& source) {
    source.assign(source_.sample_size(), 0);
    ForEachRun([&](const Run& run) {
      MultiplyMatrices<T>(run.rows, width_, out_, {&target[run.target], target_.channels},
                          {filter + run.filter, width_}, false, patches_.data(), width_);
      ForEachTap(run, [&](T* patch, int64_t at) {
        for (int64_t c = 0; c < in_; ++c) source[at + c] += patch[c];
      });
    });
  }

  void AddToFilter(const std::vector<T>& source, const std::vector<T>& target, T* filter) {
    ForEachRun([&](const Run& run) {
      Unfold(run, source);
      MultiplyMatrices<T>(out_, width_, run.rows, {&target[run.target], target_.channels, 'T'},
                          {patches_.data(), width_}, true, filter + run.filter, width_);
    });
  }

 private:
  // Some target pixels of one group, and where the group starts in the filter and the target.
  struct Run {
    int64_t group, first, rows, filter, target;
  };

  template <class Visit>
  void ForEachRun(Visit visit) const {
    for (int64_t group = 0; group < groups_; ++group) {
      for (int64_t first = 0; first < target_.pixels(); first += rows_) {
        visit(Run{group, first, std::min(rows_, target_.pixels() - first), group * out_ * width_,
                  first * target_.channels + group * out_});
      }
    }
  }

  template <class Visit>
  void ForEachTap(const Run& run, Visit visit) {
    for (int64_t row = 0; row < run.rows; ++row) {
      window_.ForEachTap(
          source_.extent, target_.extent, run.first + row, [&](int64_t tap, int64_t pixel) {
            visit(&patches_[row * width_ + tap * in_], pixel * source_.channels + run.group * in_);
          });
    }
  }

  void Unfold(const Run& run, const std::vector<T>& source) {
    std::fill_n(patches_.begin(), run.rows * width_, 0);
    ForEachTap(run, [&](T* patch, int64_t at) {
      if (in_ == 1) return void(*patch = source[at]);
      std::copy_n(&source[at], in_, patch);
    });
  }

  const Images &source_, &target_;
  const Window window_;
  const int64_t groups_, in_, out_, width_, rows_;
  std::vector<T> patches_;
};

// At stride 1, a convolution from x to y is the input gradient of one from y to x, with the filter
// reversed. That form has the smaller patches when y has fewer channels.
template <class T>
class Passes {
 public:
  explicit Passes(const Convolution& c)
      : c_(c),
        groups_(c.x.channels / c.filter.channels),
        mirrored_(groups_ == 1 && c.y.channels < c.x.channels && Volume(c.window.stride) == 1) {}

  void Run() const {
    if (c_.pass == Convolution::kFilterGradient) return ComputeFilter();
    const bool forward = c_.pass == Convolution::kForward;
    const Images &in = forward ? c_.x : c_.y, &out = forward ? c_.y : c_.x;
    std::vector<T> filter(c_.filter.size()), row;
    for (int64_t k = 0; k < c_.filter.batch; ++k) {
      c_.filter.Read(k, row);
      for (size_t i = 0; i < row.size(); ++i) filter[FilterIndex(k, i)] = row[i];
    }
    ShareSamples(in.batch, [&](int, int64_t first, int64_t end) {
      Patches<T> patches = MakePatches();
      std::vector<T> given, result;
      for (int64_t n = first; n < end; ++n) {
        in.Read(n, given);
        forward != mirrored_ ? patches.Gather(given, filter.data(), result)
                             : patches.Scatter(given, filter.data(), result);
        if (c_.epilogue) {
          std::vector<double> wide(result.begin(), result.end());
          c_.epilogue(n, wide);
          result.assign(wide.begin(), wide.end());
        }
        out.Write(n, result, c_.alpha, c_.beta);
      }
    });
  }

 private:
  void ComputeFilter() const {
    std::vector<std::vector<T>> sums(Cores());
    ShareSamples(c_.x.batch, [&](int core, int64_t first, int64_t end) {
      Patches<T> patches = MakePatches();
      std::vector<T> x, y;
      sums[core].resize(c_.filter.size());
      for (int64_t n = first; n < end; ++n) {
        c_.x.Read(n, x);
        c_.y.Read(n, y);
        patches.AddToFilter(mirrored_ ? y : x, mirrored_ ? x : y, sums[core].data());
      }
    });
    for (int64_t k = 0; k < c_.filter.batch; ++k) {
      std::vector<T> row(c_.filter.sample_size());
      for (const std::vector<T>& sum : sums) {
        for (size_t i = 0; !sum.empty() && i < row.size(); ++i) row[i] += sum[FilterIndex(k, i)];
      }
      c_.filter.Write(k, row, c_.alpha, c_.beta);
    }
  }

  Patches<T> MakePatches() const {
    if (!mirrored_) return {c_.x, c_.y, c_.window, groups_};
    Window window = c_.window;
    for (int axis = 0; axis < 3; ++axis) {
      window.padding[axis] = (window.size[axis] - 1) * window.dilation[axis] - window.padding[axis];
    }
    return {c_.y, c_.x, window, groups_};
  }

  // Where Patches wants number `i` of the filter's output channel `k`.
  int64_t FilterIndex(int64_t k, int64_t i) const {
    const Images& filter = c_.filter;
    if (!mirrored_) return k * filter.sample_size() + i;
    const int64_t tap = filter.pixels() - 1 - i / filter.channels;
    return (i % filter.channels * filter.pixels() + tap) * filter.batch + k;
  }

  const Convolution& c_;
  const int64_t groups_;
  const bool mirrored_;
};

}  // namespace

void Compute(const Convolution& convolution) {
  convolution.x.format == Format::kF64 ? Passes<double>(convolution).Run()
                                       : Passes<float>(convolution).Run();
}

}  // namespace sim
