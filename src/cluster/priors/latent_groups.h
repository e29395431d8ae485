// The first half of the general prior: groups in a latent space, before any column is measured.
#pragma once

#include <span>
#include <vector>

#include "posterity/matrix.h"
#include "posterity/random.h"

namespace posterity {

/// Bell-shaped groups of about unit spread, each placed a drawn number of standard deviations from
/// an earlier one. Returns the rows of each group.
[[nodiscard]] std::vector<Matrix> bell_groups(std::span<const Index> sizes, Index dims,
                                              Random& random);

/// One compact group, from which the others trail away as degrees of a disease do from health.
[[nodiscard]] std::vector<Matrix> radiating_groups(std::span<const Index> sizes, Index dims,
                                                   Random& random);

/// Discs, bars, arcs and rings in two or three dimensions, placed a drawn gap apart.
[[nodiscard]] std::vector<Matrix> drawn_groups(std::span<const Index> sizes, Index dims,
                                               Random& random);

/// A matrix of independent normals.
[[nodiscard]] Matrix normal_matrix(Index rows, Index cols, double sd, Random& random);

/// A uniformly random rotation or reflection.
[[nodiscard]] Matrix rotation(Index dims, Random& random);

[[nodiscard]] Matrix product(MatrixView a, MatrixView b);

}  // namespace posterity
