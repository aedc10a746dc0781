#include "lower/pooling.hpp"

#include <algorithm>
#include <numeric>

#include "base/require.hpp"

namespace kinkbound::io {
namespace {

constexpr Index kMostPoolEntries = Index{1} << 26;
constexpr size_t kLongestSortedGroup = 64;

using EntryPairs = std::vector<std::pair<Index, Index>>;

void require_pool_entries(double entries) {
  require(entries <= kMostPoolEntries, "its windows are over the limit of {} entries in all",
          kMostPoolEntries);
}

double member_count(const AxisWindows& axis) {
  double count = 0;
  for (const std::vector<Index>& window : axis.members) {
    count += static_cast<double>(std::max<size_t>(window.size(), 1));
  }
  return count;
}

// relu(x[a] - x[b]) for each pair (a, b) of different entries.
GraphBuilder::Value pair_excess(GraphBuilder& builder, GraphBuilder::Value x,
                                const EntryPairs& pairs) {
  SparseRows<double> rows;
  rows.reset(builder.size(x));
  for (const auto& [a, b] : pairs) {
    rows.add(std::min(a, b), a < b ? 1 : -1);
    rows.add(std::max(a, b), a < b ? -1 : 1);
    rows.end_row();
  }
  return builder.activate(builder.apply(x, LinearOperator::sparse(std::move(rows))),
                          {Activation()});
}

// One round of a sorting network: the larger of each pair goes to its first place.
GraphBuilder::Value exchanged(GraphBuilder& builder, GraphBuilder::Value x,
                              const EntryPairs& pairs) {
  const Index size = builder.size(x);
  std::vector<Index> swapped(size);
  std::iota(swapped.begin(), swapped.end(), 0);
  std::vector<std::pair<Index, double>> shares(size, {-1, 0});
  for (Index unit = 0; unit < std::ssize(pairs); ++unit) {
    const auto [a, b] = pairs[unit];
    std::swap(swapped[a], swapped[b]);
    shares[a] = {unit, 1};
    shares[b] = {unit, -1};
  }
  SparseRows<double> rows;
  rows.reset(std::ssize(pairs));
  for (const auto& [unit, sign] : shares) {
    if (unit >= 0) {
      rows.add(unit, sign);
    }
    rows.end_row();
  }
  const auto excess =
      builder.apply(pair_excess(builder, x, pairs), LinearOperator::sparse(std::move(rows)));
  return builder.add(excess, builder.apply(x, LinearOperator::gather(swapped, size)));
}

}  // namespace

AxisWindows sliding_windows(const Convolution::Axis& axis, bool counts_padding,
                            Index padding_after) {
  require_pool_entries(static_cast<double>(axis.output) * static_cast<double>(axis.kernel));
  AxisWindows windows{axis.input, {}, {}};
  for (Index position = 0; position < axis.output; ++position) {
    std::vector<Index>& members = windows.members.emplace_back();
    Index padded = 0;
    for (Index entry = 0; entry < axis.kernel; ++entry) {
      const Index met = axis.meets(position, entry);
      padded += met < axis.input + padding_after ? 1 : 0;
      if (0 <= met && met < axis.input) {
        members.push_back(met);
      }
    }
    require(!members.empty() || (counts_padding && padded > 0), "a window holds only padding");
    windows.divisors.push_back(counts_padding ? padded : std::ssize(members));
  }
  return windows;
}

LinearOperator average_pool(Index planes, std::span<const AxisWindows> axes) {
  auto entries = static_cast<double>(planes);
  for (const AxisWindows& axis : axes) {
    require_pool_entries(entries *= member_count(axis));
  }
  // The windows of one plane, over all axes.
  AxisWindows all{1, {{0}}, {1}};
  for (const AxisWindows& axis : axes) {
    AxisWindows longer{all.input * axis.input, {}, {}};
    for (size_t i = 0; i < all.members.size() * axis.members.size(); ++i) {
      const size_t before = i / axis.members.size();
      const size_t here = i % axis.members.size();
      longer.divisors.push_back(all.divisors[before] * axis.divisors[here]);
      std::vector<Index>& members = longer.members.emplace_back();
      for (const Index outer : all.members[before]) {
        for (const Index inner : axis.members[here]) {
          members.push_back(outer * axis.input + inner);
        }
      }
    }
    all = std::move(longer);
  }
  SparseRows<double> rows;
  rows.reset(planes * all.input);
  for (Index plane = 0; plane < planes; ++plane) {
    for (size_t window = 0; window < all.members.size(); ++window) {
      for (const Index member : all.members[window]) {
        rows.add(plane * all.input + member, 1 / static_cast<double>(all.divisors[window]));
      }
      rows.end_row();
    }
  }
  return LinearOperator::sparse(std::move(rows));
}

GraphBuilder::Value max_pool(GraphBuilder& builder, GraphBuilder::Value x, Index planes,
                             std::span<const AxisWindows> axes) {
  Index inner = 1;
  for (size_t remaining = axes.size(); remaining-- > 0;) {
    const AxisWindows& axis = axes[remaining];
    Index outer = planes;
    for (const AxisWindows& earlier : axes.first(remaining)) {
      outer *= earlier.input;
    }
    require_pool_entries(static_cast<double>(outer * inner) * member_count(axis));
    const Index windows = std::ssize(axis.members);
    std::vector<std::vector<Index>> groups(outer * windows * inner);
    for (Index i = 0; i < std::ssize(groups); ++i) {
      groups[i] = axis.members[i / inner % windows];
      for (Index& member : groups[i]) {
        member = (i / inner / windows * axis.input + member) * inner + i % inner;
      }
    }
    x = group_maxima(builder, x, std::move(groups));
    inner *= windows;
  }
  return x;
}

GraphBuilder::Value group_maxima(GraphBuilder& builder, GraphBuilder::Value x,
                                 std::vector<std::vector<Index>> groups) {
  for (bool done = false; !done;) {
    EntryPairs pairs;
    std::vector<Index> kept;
    std::vector<Index> units;
    for (std::vector<Index>& group : groups) {
      require(!group.empty(), "it takes the maximum of no values");
      for (size_t i = 0; i < group.size(); i += 2) {
        const bool paired = i + 1 < group.size();
        units.push_back(paired ? std::ssize(pairs) : -1);
        kept.push_back(group[paired ? i + 1 : i]);
        if (paired) {
          pairs.emplace_back(group[i], group[i + 1]);
        }
        group[i / 2] = std::ssize(kept) - 1;
      }
      group.resize((group.size() + 1) / 2);
    }
    done = kept.size() == groups.size();
    const GraphBuilder::Value base =
        builder.apply(x, LinearOperator::gather(kept, builder.size(x)));
    if (pairs.empty()) {
      return base;
    }
    GraphBuilder::Value excess = pair_excess(builder, x, pairs);
    if (pairs.size() < units.size()) {
      excess = builder.apply(excess, LinearOperator::gather(units, std::ssize(pairs)));
    }
    x = builder.add(base, excess);
  }
  return x;
}

// Odd-even transposition: as many rounds as a group has entries.
GraphBuilder::Value sorted_groups(GraphBuilder& builder, GraphBuilder::Value x,
                                  const std::vector<std::vector<Index>>& groups) {
  const size_t length = groups.empty() ? 0 : groups[0].size();
  require(length <= kLongestSortedGroup, "it sorts {} values at a time, over the limit of {}",
          length, kLongestSortedGroup);
  for (size_t round = 0; round < length; ++round) {
    EntryPairs pairs;
    for (const std::vector<Index>& group : groups) {
      for (size_t i = round % 2; i + 1 < length; i += 2) {
        pairs.emplace_back(group[i], group[i + 1]);
      }
    }
    x = pairs.empty() ? x : exchanged(builder, x, pairs);
  }
  return x;
}

}  // namespace kinkbound::io
