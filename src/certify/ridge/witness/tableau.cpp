#include "certify/ridge/witness/tableau.hpp"

#include <algorithm>
#include <cmath>

#include <cstring>
#include <utility>

#include "base/simd.hpp"
#include "certify/vectors.hpp"

namespace kinkbound::witness {
namespace {

constexpr double kLeastPivot = 1e-7;

struct Blend {
  double first;
  double second;
};

KINKBOUND_VECTORISED void blend_rows(double* __restrict one, Blend for_one,
                                     double* __restrict other, Blend for_other, const double* first,
                                     const double* second, Index count) {
  for (Index i = 0; i < count; ++i) {
    one[i] = for_one.first * first[i] + for_one.second * second[i];
    other[i] = for_other.first * first[i] + for_other.second * second[i];
  }
}

KINKBOUND_VECTORISED void add_multiple(double* __restrict row, double factor, const double* other,
                                       Index count) {
  for (Index i = 0; i < count; ++i) {
    row[i] += factor * other[i];
  }
}

// A height is 0 where (height - 2 radial) step^2 + 2 tangent step + height is.
KINKBOUND_VECTORISED void flag_near(unsigned char* __restrict near, const double* heights,
                                    const double* radial, const double* tangent, Index count,
                                    double window) {
  for (Index i = 0; i < count; ++i) {
    const double reach = 2 * std::abs(tangent[i]) + std::abs(heights[i] - 2 * radial[i]) * window;
    near[i] = std::abs(heights[i]) <= reach * window ? 1 : 0;
  }
}

}  // namespace

Tableau::Tableau(const SearchProblem& problem, const SearchFrame& frame, const Vector& point)
    : ball_(problem.region.kind() == Domain::Kind::ball),
      size_(point.size() + 1),
      held_(size_, -1) {
  add_planes(problem, frame);
  Vector start = frame.position_of(point);
  if (ball_) {
    start /= std::sqrt(static_cast<double>(size_ - 1));
    start[size_ - 1] = std::sqrt(std::max(1e-12, 1 - start.head(size_ - 1).squaredNorm()));
  } else if (problem.region.bounded()) {
    start[size_ - 1] += 1e-6;
  }
  rates_ = axes_;
  heights_ = offsets_ + combine(axes_, steepest(start));
  radial_ = tangent_ = heights_;
  is_near_.resize(plane_count_ + 1);
}

void Tableau::add_planes(const SearchProblem& problem, const SearchFrame& frame) {
  const Index last = size_ - 1;
  const bool box = problem.region.kind() == Domain::Kind::box;
  Index plane = problem.form.size();
  plane_count_ = plane + std::ssize(frame.later_kinks) + (box ? 2 * last : 1);
  axes_.setZero(size_, plane_count_ + size_);
  offsets_.setZero(plane_count_ + size_);
  axes_.leftCols(plane) = frame.planes().transpose().cast<double>();
  for (const SearchFrame::LaterKink& kink : frame.later_kinks) {
    axes_.col(plane) = axes_.col(kink.ridge);
    axes_(last, plane++) -= kink.offset;
  }
  if (ball_) {
    offsets_ = axes_.row(last) / std::sqrt(static_cast<double>(last));
    axes_.row(last).setZero();
  }
  for (Index wall = 0; plane < plane_count_; ++wall, ++plane) {
    axes_(last, plane) = 1;
    if (box) {
      axes_(wall / 2, plane) = wall % 2 == 0 ? 1 : -1;
    }
  }
  axes_.rightCols(size_).setIdentity();
}

Index Tableau::empty_slot(Index from, Index except) const {
  for (Index i = 0; i < size_; ++i) {
    const Index slot = from + i < size_ ? from + i : from + i - size_;
    if (held_[slot] < 0 && slot != except) {
      return slot;
    }
  }
  return -1;
}

bool Tableau::open(Index slot, Random& random) {
  open_slot_ = slot;
  partner_slot_ = empty_slot(held_[slot] < 0 ? random.below(size_) : partner_slot_, slot);
  if (partner_slot_ < 0) {
    partner_slot_ = slot;
    return false;
  }
  // The plane of the circle has the orthonormal basis u = partner / |partner|, and
  // v = (own - overlap * partner) / rest.
  const auto own = coordinates(slot);
  const auto partner = coordinates(partner_slot_);
  const auto point = heights_.tail(size_).transpose();
  const double size = partner.norm();
  const double overlap = own.dot(partner) / (size * size);
  const double rest = (own - overlap * partner).norm();
  const double along_u = point.dot(partner) / size;
  const double along_v = (point.dot(own) - overlap * along_u * size) / rest;
  const auto blend = [&](double u, double v) {
    return Blend{v / rest, u / size - v * overlap / rest};
  };
  const double turn = std::copysign(1.0, along_u);
  blend_rows(radial_.data(), blend(along_u, along_v), tangent_.data(),
             blend(-turn * along_v, turn * along_u), &rates_(slot, 0), &rates_(partner_slot_, 0),
             heights_.size());
  return std::abs(along_u) > kLeastPivot;
}

void Tableau::find_crossings(double window, std::vector<Crossing>& crossings) {
  crossings.clear();
  const auto add = [&](double step, Index plane) {
    if (std::abs(step) < window) {
      crossings.push_back({step, plane});
    }
  };
  const auto add_roots = [&](Index plane) {
    const double bend = heights_[plane] - 2 * radial_[plane];
    const double rate = tangent_[plane];
    const double sum = rate + std::copysign(std::sqrt(rate * rate - heights_[plane] * bend), rate);
    add(-heights_[plane] / sum, plane);
    add(-sum / bend, plane);
  };
  flag_near(is_near_.data(), heights_.data(), radial_.data(), tangent_.data(), plane_count_,
            window);
  for (const Index plane : held_) {
    is_near_[plane < 0 ? plane_count_ : plane] = 0;
  }
  const unsigned char* const first = is_near_.data();
  const unsigned char* const end = first + plane_count_;
  for (const unsigned char* flag = first;
       (flag = static_cast<const unsigned char*>(std::memchr(flag, 1, end - flag))) != nullptr;
       ++flag) {
    add_roots(flag - first);
  }
  if (const Index own = held_[open_slot_]; own >= 0) {
    add(tangent_[own] / radial_[own], own);
  }
  std::ranges::sort(crossings, {}, &Crossing::step);
}

void Tableau::move_to(const Crossing& crossing) {
  const Index count = heights_.size();
  const double sine = 2 * crossing.step / (1 + crossing.step * crossing.step);
  add_multiple(heights_.data(), sine, tangent_.data(), count);
  add_multiple(heights_.data(), -sine * crossing.step, radial_.data(), count);
  // The new directions are at right angles: one leaves the plane, and the other keeps to it.
  const double along = radial_[crossing.plane];
  const double across = tangent_[crossing.plane];
  const double square = along * along + across * across;
  const double unit = 1 / (std::sqrt(square) * radial_.tail(size_).norm());
  blend_rows(&rates_(open_slot_, 0), {along / square, across / square}, &rates_(partner_slot_, 0),
             {-across * unit, along * unit}, radial_.data(), tangent_.data(), count);
  eliminate(open_slot_, crossing.plane);
}

void Tableau::eliminate(Index slot, Index plane) {
  held_[slot] = plane;
  for (Index other = 0; other < size_; ++other) {
    if (other != slot) {
      add_multiple(&rates_(other, 0), -rates_(other, plane), &rates_(slot, 0), rates_.cols());
    }
  }
}

bool Tableau::refresh() {
  const std::vector<Index> planes = std::exchange(held_, std::vector<Index>(size_, -1));
  rates_ = axes_;
  heights_ = offsets_ + combine(axes_, steepest(heights_.tail(size_)));
  for (const Index plane : planes) {
    if (plane < 0) {
      continue;
    }
    Index slot = 0;
    double pivot = 0;
    for (Index other = 0; other < size_; ++other) {
      if (held_[other] < 0 && std::abs(rates_(other, plane)) > std::abs(pivot)) {
        pivot = rates_(other, plane);
        slot = other;
      }
    }
    if (!(std::abs(pivot) > kLeastPivot)) {
      return false;
    }
    rates_.row(slot) /= pivot;
    eliminate(slot, plane);
    add_multiple(heights_.data(), -heights_[plane], &rates_(slot, 0), heights_.size());
  }
  return heights_.allFinite();
}

Vector Tableau::position_inside(const Vector& sides) const {
  Vector weights(size_);
  for (Index slot = 0; slot < size_; ++slot) {
    weights[slot] = held_[slot] < 0 ? 0 : sides[held_[slot]];
  }
  Vector move = combine(rates_, weights);
  const Vector point = heights_.tail(size_);
  const double speed = move.tail(size_).norm();
  // Leaning inwards keeps a short step within the ball.
  const Index empty = empty_slot(0, -1);
  move -= (point.dot(move.tail(size_)) + speed) / point.dot(coordinates(empty)) *
          rates_.row(empty).transpose();
  double step = 0.5 * speed / move.tail(size_).squaredNorm();
  for (Index plane = 0; plane < plane_count_; ++plane) {
    if (sides[plane] * move[plane] < 0) {
      step = std::min(step, 0.5 * std::abs(heights_[plane] / move[plane]));
    }
  }
  Vector position = point + step * move.tail(size_);
  if (ball_) {
    position[size_ - 1] = 1 / std::sqrt(static_cast<double>(size_ - 1));
  }
  return position;
}

}  // namespace kinkbound::witness
