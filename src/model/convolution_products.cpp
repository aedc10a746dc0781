// Both directions are sums of shifted copies of the input. A block of the image is copied once,
// with its padding and sorted by stride, so that every tap reads it at a fixed distance. The sums
// for a few channels and positions then stay in registers. A transposed convolution is one such sum
// for each remainder of the stride.
#include "model/convolution.hpp"

#include <algorithm>
#include <cstring>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "base/parallel.hpp"
#include "base/simd.hpp"

namespace kinkbound {
namespace {

/// A block stays in the second-level cache, and what one tile reads of it in the first.
constexpr Index kBlockBytes = Index{1} << 18;
constexpr Index kTapsPerBlock = 320;
constexpr Index kVectorsPerPosition = 128;
constexpr int kVectorsPerTile = 3;
constexpr size_t kCacheLine = 64;
/// The kernel runs this many times faster than the plain loops for which thread costs are set.
constexpr double kKernelSpeed = 32;

Index parts_of(Index count, Index size) { return (count + size - 1) / size; }

/// The size, at most `most`, that cuts `count` into equal parts.
Index even_part(Index count, Index most) {
  return parts_of(count, parts_of(count, std::max<Index>(most, 1)));
}

/// Along one axis, output first + o * step takes from input o * stride + offset, for o < count.
struct AxisSum {
  struct Tap {
    Index entry;
    Index offset;
  };
  Index inputs;
  Index outputs;
  Index first;
  Index step;
  Index count;
  Index stride;
  /// Sorted by the offset's remainder, and then by the offset.
  std::vector<Tap> taps{};
};

std::vector<AxisSum> axis_sums(const Convolution::Axis& axis, bool transposed) {
  std::vector<AxisSum> sums;
  if (!transposed) {
    AxisSum sum{axis.input, axis.output, 0, 1, axis.output, axis.stride};
    for (Index entry = 0; entry < axis.kernel; ++entry) {
      sum.taps.push_back({entry, axis.meets(0, entry)});
    }
    std::ranges::sort(sum.taps, {}, [&](const AxisSum::Tap& tap) {
      return std::pair(tap.entry * axis.dilation % axis.stride, tap.entry);
    });
    sums.push_back(std::move(sum));
  }
  for (Index first = 0; transposed && first < std::min(axis.stride, axis.input); ++first) {
    AxisSum sum{
        axis.output, axis.input, first, axis.stride, parts_of(axis.input - first, axis.stride), 1};
    for (Index entry = axis.kernel - 1; entry >= 0; --entry) {
      if (const Index shifted = first - axis.meets(0, entry); shifted % axis.stride == 0) {
        sum.taps.push_back({entry, shifted / axis.stride});
      }
    }
    if (!sum.taps.empty()) {
      sums.push_back(std::move(sum));
    }
  }
  return sums;
}

/// What a run of outputs reads along one axis.
struct AxisCopy {
  void plan(const AxisSum& sum, Index begin, Index most) {
    count = std::min(most, sum.count - begin);
    first_output = sum.first + begin * sum.step;
    sources.clear();
    taps.clear();
    Index last_start = 0;
    for (const auto [entry, offset] : sum.taps) {
      const Index start = begin * sum.stride + offset;
      if (start >= sum.inputs || start + (count - 1) * sum.stride < 0) {
        continue;
      }
      const Index shift = start - std::exchange(last_start, start);
      const bool overlaps =
          !taps.empty() && shift > 0 && shift % sum.stride == 0 && shift / sum.stride < count;
      const Index place = overlaps ? taps.back().offset + shift / sum.stride : std::ssize(sources);
      taps.push_back({entry, place});
      for (Index o = std::ssize(sources) - place; o < count; ++o) {
        const Index source = start + o * sum.stride;
        sources.push_back(source >= 0 && source < sum.inputs ? source : -1);
      }
    }
  }

  Index count = 0;
  Index first_output = 0;
  /// Input positions, or -1 for padding.
  std::vector<Index> sources;
  /// Each reads `count` sources from its offset on.
  std::vector<AxisSum::Tap> taps;
};

/// Some channels of the input, at some positions and for some images, on their way to the output.
/// Distances are counted in numbers.
struct ImageBlock {
  /// A piece of a row of the copy. It holds zeros if `from` is negative.
  struct Run {
    Index from;
    Index length;
  };
  struct Tap {
    Index in_copy;
    Index in_kernel;
  };
  /// One vector of outputs, which starts at `column` of its row.
  struct Slot {
    Index in_copy;
    Index output_row;
    Index column;
    Index length;
  };

  AxisCopy down;
  AxisCopy across;
  std::vector<Run> runs;
  std::vector<Tap> taps;
  std::vector<Slot> slots;
  /// Where each column of a row goes in the output, and whether whole vectors or fours stay whole.
  std::vector<Index> columns;
  bool whole_vectors = false;
  bool whole_fours = false;
  Index input_row = 0;
  Index input_plane = 0;
  Index output_plane = 0;
  Index copy_plane = 0;
  /// From one output channel's weights to the next's.
  Index kernel_row = 0;
  std::vector<std::byte> storage;
  void* copy = nullptr;
};

template <typename T>
struct BlockChannels {
  T* out;
  const T* kernel;
  const T* in;
  Index outputs;
  Index inputs;
};

template <typename T, int kBytes>
[[gnu::always_inline]] inline void copy_block(const ImageBlock& block, const T* in, Index inputs) {
  constexpr Index kVector = kBytes / sizeof(T);
  for (Index channel = 0; channel < inputs; ++channel, in += block.input_plane) {
    T* to = static_cast<T*>(block.copy) + channel * block.copy_plane;
    for (const Index row : block.down.sources) {
      for (const auto [from, length] : block.runs) {
        if (row < 0 || from < 0) {
          length == kVector ? std::memset(to, 0, kBytes) : std::memset(to, 0, length * sizeof(T));
        } else if (const T* source = in + row * block.input_row + from; length == 1) {
          *to = *source;
        } else {
          length == kVector ? std::memcpy(to, source, kBytes)
                            : std::memcpy(to, source, length * sizeof(T));
        }
        to += length;
      }
    }
  }
}

/// Adds the sums of a slot whose outputs do not follow one another.
template <typename T, int kRows, Index kVector>
[[gnu::always_inline]] inline void scatter_rows(const ImageBlock& block, const Index* columns,
                                                Index length, const T (&sums)[kRows][kVector],
                                                T* row) {
  using Four [[gnu::vector_size(4 * sizeof(T)), gnu::aligned(sizeof(T)), gnu::may_alias]] = T;
  const Index plane = block.output_plane;
  for (Index k = 0; k < length; k += block.whole_fours ? 4 : 1) {
    T* to = row + columns[k];
    for (int i = 0; i < kRows; ++i, to += plane) {
      if (block.whole_fours) {
        *reinterpret_cast<Four*>(to) += *reinterpret_cast<const Four*>(&sums[i][k]);
      } else {
        *to += sums[i][k];
      }
    }
  }
}

template <typename T, int kBytes, int kRows>
[[gnu::always_inline]] inline void add_tile(const ImageBlock& block, const ImageBlock::Slot* slots,
                                            Index tap_count, const T* kernel, T* out) {
  using Lanes [[gnu::vector_size(kBytes), gnu::aligned(sizeof(T)), gnu::may_alias]] = T;
  constexpr Index kVector = kBytes / sizeof(T);
  const T* copy = static_cast<const T*>(block.copy);
  const T* first = copy + slots[0].in_copy;
  const T* second = copy + slots[1].in_copy;
  const T* third = copy + slots[2].in_copy;
  const Index kernel_row = block.kernel_row;
  Lanes sums[kRows][kVectorsPerTile] = {};
  for (const auto [in_copy, in_kernel] : std::span(block.taps).first(tap_count)) {
    const Lanes values[] = {*reinterpret_cast<const Lanes*>(first + in_copy),
                            *reinterpret_cast<const Lanes*>(second + in_copy),
                            *reinterpret_cast<const Lanes*>(third + in_copy)};
#pragma GCC unroll 8
    for (int i = 0; i < kRows; ++i) {
      const T weight = kernel[in_kernel + i * kernel_row];
#pragma GCC unroll 3
      for (int part = 0; part < kVectorsPerTile; ++part) {
        sums[i][part] += weight * values[part];
      }
    }
  }
  T tile[kVectorsPerTile][kRows][kVector];
#pragma GCC unroll 8
  for (int i = 0; i < kRows; ++i) {
#pragma GCC unroll 3
    for (int part = 0; part < kVectorsPerTile; ++part) {
      *reinterpret_cast<Lanes*>(tile[part][i]) = sums[i][part];
    }
  }
  const Index plane = block.output_plane;
  for (int part = 0; part < kVectorsPerTile; ++part) {
    const Index length = slots[part].length;
    const Index* columns = &block.columns[slots[part].column];
    T* row = out + slots[part].output_row;
    if (block.whole_vectors && length == kVector) {
      T* to = row + columns[0];
#pragma GCC unroll 8
      for (int i = 0; i < kRows; ++i, to += plane) {
        *reinterpret_cast<Lanes*>(to) += *reinterpret_cast<const Lanes*>(tile[part][i]);
      }
      continue;
    }
    scatter_rows<T, kRows, kVector>(block, columns, length, tile[part], row);
  }
}

template <typename T, int kBytes, int kTall>
[[gnu::always_inline]] inline void add_block_as(const ImageBlock& block,
                                                const BlockChannels<T>& channels) {
  copy_block<T, kBytes>(block, channels.in, channels.inputs);
  const Index taps = channels.inputs * std::ssize(block.down.taps) * std::ssize(block.across.taps);
  for (size_t first = 0; first < block.slots.size(); first += kVectorsPerTile) {
    const ImageBlock::Slot* slots = &block.slots[first];
    for (Index row = 0; row < channels.outputs;) {
      const T* kernel = channels.kernel + row * block.kernel_row;
      T* out = channels.out + row * block.output_plane;
      if (const Index left = channels.outputs - row; left >= kTall) {
        add_tile<T, kBytes, kTall>(block, slots, taps, kernel, out);
        row += kTall;
      } else if (left >= 3 && left != 4) {
        add_tile<T, kBytes, 3>(block, slots, taps, kernel, out);
        row += 3;
      } else if (left >= 2) {
        add_tile<T, kBytes, 2>(block, slots, taps, kernel, out);
        row += 2;
      } else {
        add_tile<T, kBytes, 1>(block, slots, taps, kernel, out);
        ++row;
      }
    }
  }
}

KINKBOUND_VECTORISED void add_usual_block(const ImageBlock& block,
                                          const BlockChannels<float>& channels) {
  add_block_as<float, 32, 4>(block, channels);
}

KINKBOUND_VECTORISED void add_usual_block(const ImageBlock& block,
                                          const BlockChannels<double>& channels) {
  add_block_as<double, 32, 4>(block, channels);
}

#if defined(__x86_64__) && !defined(KINKBOUND_SANITIZED)
Index vector_bytes() { return __builtin_cpu_supports("avx512f") ? 64 : 32; }

template <typename T>
[[gnu::target("avx512f,fma")]] void add_wide_block(const ImageBlock& block,
                                                   const BlockChannels<T>& channels) {
  add_block_as<T, 64, 8>(block, channels);
}
#else
Index vector_bytes() { return 32; }

template <typename T>
void add_wide_block(const ImageBlock& block, const BlockChannels<T>& channels) {
  add_usual_block(block, channels);
}
#endif

/// One sum of shifted copies, cut into tasks that write to different outputs.
template <typename T>
class ShiftedSum {
 public:
  ShiftedSum(const Convolution& shape, bool transposed, const AxisSum& down, const AxisSum& across,
             Index images)
      : shape_(shape),
        transposed_(transposed),
        down_(down),
        across_(across),
        images_(images),
        inputs_((transposed ? shape.out_channels : shape.in_channels) / shape.groups),
        outputs_((transposed ? shape.in_channels : shape.out_channels) / shape.groups),
        depth_(even_part(inputs_, kTapsPerBlock / std::max<Index>(area(), 4))),
        width_(std::min(images, std::max<Index>(kVectorsPerPosition / depth_, 4) * vector_)) {
    constexpr Index kLeastSide = 4;
    const Index positions = kBlockBytes / Index{sizeof(T)} / width_ / depth_ /
                            std::min(down.stride * across.stride, area());
    wide_ = even_part(across.count,
                      std::max(positions / std::min(down.count, kLeastSide), 2 * kLeastSide));
    tall_ = even_part(down.count, std::max(positions / wide_, kLeastSide));
  }

  void add(T* out, const T* kernel, const T* in) const {
    constexpr Index kLeastRowsOfAShare = 16;
    const Index blocks =
        parts_of(images_, width_) * parts_of(down_.count, tall_) * parts_of(across_.count, wide_);
    const Index threads = ThreadBudget::current();
    const bool few = blocks < 4 * threads && blocks % threads != 0;
    const Index shares = few ? std::clamp<Index>(outputs_ / kLeastRowsOfAShare, 1, threads) : 1;
    const double work = static_cast<double>(shape_.groups * inputs_ * outputs_ * area()) *
                        static_cast<double>(down_.count * across_.count * images_);
    const auto run = [&](Index begin, Index end) {
      thread_local ImageBlock block;
      for (Index task = begin; task < end; ++task) {
        const Index image = plan(block, task % blocks);
        const Index rows = parts_of(parts_of(outputs_, shares), 8) * 8;
        const Index first = std::min(task / blocks * rows, outputs_);
        add_rows(block, first, std::min(first + rows, outputs_), out + image, kernel, in + image);
      }
    };
    parallel_ranges(blocks * shares, work / kKernelSpeed, std::cref(run));
  }

 private:
  [[nodiscard]] Index area() const { return std::ssize(down_.taps) * std::ssize(across_.taps); }
  /// From one input channel's weights to the next's.
  [[nodiscard]] Index kernel_column() const {
    return transposed_ ? shape_.taps() : shape_.kernel_area();
  }

  /// Returns the block's first image.
  Index plan(ImageBlock& block, Index number) const {
    const Index columns = parts_of(across_.count, wide_);
    const Index rows = parts_of(down_.count, tall_);
    const Index image = number / columns / rows * width_;
    const Index width = std::min(width_, images_ - image);
    block.across.plan(across_, number % columns * wide_, wide_);
    block.down.plan(down_, number / columns % rows * tall_, tall_);
    const Index copy_row = std::ssize(block.across.sources) * width;
    block.input_row = across_.inputs * images_;
    block.input_plane = down_.inputs * block.input_row;
    block.output_plane = down_.outputs * across_.outputs * images_;
    // An odd number of vectors spreads the channels over the cache, and leaves room to read on.
    block.copy_plane =
        ((parts_of(std::ssize(block.down.sources) * copy_row, vector_) + 1) | 1) * vector_;
    block.kernel_row = transposed_ ? shape_.kernel_area() : shape_.taps();
    const size_t bytes = depth_ * block.copy_plane * sizeof(T);
    block.storage.resize(std::max(block.storage.size(), bytes + kCacheLine));
    size_t room = block.storage.size();
    block.copy = block.storage.data();
    std::align(kCacheLine, bytes, block.copy, room);
    plan_inputs(block, width, copy_row);
    plan_outputs(block, width, copy_row);
    return image;
  }

  void plan_inputs(ImageBlock& block, Index width, Index copy_row) const {
    block.runs.clear();
    for (const Index source : block.across.sources) {
      const Index from = source < 0 ? -1 : source * images_;
      ImageBlock::Run* last = block.runs.empty() ? nullptr : &block.runs.back();
      if (last != nullptr && from == (last->from < 0 ? -1 : last->from + last->length)) {
        last->length += width;
      } else {
        block.runs.push_back({from, width});
      }
    }
    block.taps.clear();
    for (Index channel = 0; channel < depth_; ++channel) {
      for (const auto [i, y] : block.down.taps) {
        for (const auto [j, x] : block.across.taps) {
          block.taps.push_back({channel * block.copy_plane + y * copy_row + x * width,
                                channel * kernel_column() + i * shape_.axes[1].kernel + j});
        }
      }
    }
  }

  void plan_outputs(ImageBlock& block, Index width, Index copy_row) const {
    block.columns.clear();
    for (Index x = 0; x < block.across.count; ++x) {
      for (Index k = 0; k < width; ++k) {
        block.columns.push_back((block.across.first_output + x * across_.step) * images_ + k);
      }
    }
    block.whole_vectors = width % vector_ == 0 || (across_.step == 1 && width == images_);
    block.whole_fours = width % 4 == 0;
    block.slots.clear();
    const Index length = std::ssize(block.columns);
    for (Index y = 0; y < block.down.count; ++y) {
      const Index row = (block.down.first_output + y * down_.step) * across_.outputs * images_;
      for (Index column = 0; column < length; column += vector_) {
        block.slots.push_back(
            {y * copy_row + column, row, column, std::min(vector_, length - column)});
      }
    }
    block.slots.resize(parts_of(std::ssize(block.slots), kVectorsPerTile) * kVectorsPerTile);
  }

  void add_rows(const ImageBlock& block, Index first, Index last, T* out, const T* kernel,
                const T* in) const {
    for (Index group = 0; group < shape_.groups && !block.taps.empty() && first < last; ++group) {
      for (Index input = 0; input < inputs_; input += depth_) {
        const BlockChannels<T> channels{out + (group * outputs_ + first) * block.output_plane,
                                        kernel + group * inputs_ * outputs_ * shape_.kernel_area() +
                                            first * block.kernel_row + input * kernel_column(),
                                        in + (group * inputs_ + input) * block.input_plane,
                                        last - first, std::min(depth_, inputs_ - input)};
        vector_ * sizeof(T) == 64 ? add_wide_block(block, channels)
                                  : add_usual_block(block, channels);
      }
    }
  }

  const Convolution& shape_;
  bool transposed_;
  const AxisSum& down_;
  const AxisSum& across_;
  Index images_;
  Index vector_ = vector_bytes() / Index{sizeof(T)};
  /// The channels of one group.
  Index inputs_;
  Index outputs_;
  /// A block's input channels, images and output positions.
  Index depth_;
  Index width_;
  Index wide_ = 1;
  Index tall_ = 1;
};

template <typename T>
void add_shifted_sums(View<T> out, const Convolution& shape, const MatrixOf<T>& kernel,
                      View<const T> in, bool transposed) {
  const std::vector<AxisSum> columns = axis_sums(shape.axes[1], transposed);
  for (const AxisSum& down : axis_sums(shape.axes[0], transposed)) {
    for (const AxisSum& across : columns) {
      ShiftedSum<T>(shape, transposed, down, across, in.cols).add(out.data, kernel.data(), in.data);
    }
  }
}

}  // namespace

template <typename T>
void convolve(View<T> out, const Convolution& shape, const MatrixOf<T>& kernel, View<const T> in) {
  add_shifted_sums(out, shape, kernel, in, false);
}

template <typename T>
void convolve_transposed(View<T> out, const Convolution& shape, const MatrixOf<T>& kernel,
                         View<const T> in) {
  add_shifted_sums(out, shape, kernel, in, true);
}

template void convolve(View<float>, const Convolution&, const FloatMatrix&, View<const float>);
template void convolve(View<double>, const Convolution&, const Matrix&, View<const double>);
template void convolve_transposed(View<float>, const Convolution&, const FloatMatrix&,
                                  View<const float>);
template void convolve_transposed(View<double>, const Convolution&, const Matrix&,
                                  View<const double>);

}  // namespace kinkbound
