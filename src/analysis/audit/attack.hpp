// Looks for the nearest point at which a row loses its class. As in DeepFool (Moosavi-Dezfooli et
// al., 2016) and FAB (Croce and Hein, 2020), each step linearises a rival's lead, and goes to the
// point nearest to the row at which that model is 0. Here the models are averaged over the steps.
#pragma once

#include <functional>

#include "proof/rows/leads.hpp"

namespace kinkbound::auditing {

struct RowLead {
  Index row;
  proof::OutputGap gap;
};

enum class AttackEffort : std::uint8_t { brief, full };

/// For each of `leads`, the distance from its row to a point of the domain where float64 makes it
/// positive, or infinity. Once `stop` is true, it returns what it has.
Vector attack_distances(const Graph& graph, const proof::Neighbourhood& neighbourhood,
                        const Matrix& rows, std::span<const RowLead> leads, AttackEffort effort,
                        const std::function<bool()>& stop);

/// The same for one lead, on the way from its row to a point where it seems to be positive.
double attack_distance_from(const Graph& graph, const proof::Neighbourhood& neighbourhood,
                            const Matrix& rows, RowLead lead, const Vector& point);

}  // namespace kinkbound::auditing
