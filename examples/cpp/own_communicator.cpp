// pairsum inside an MPI program. The ranks split into two halves, and each half finds the largest
// eigenvalue of its own distance matrix by power iteration.
//
//   mpirun -np 4 own_communicator
//
// The points lie evenly on a circle, where that eigenvalue is 2·radius / tan(π / 2N).
#include <mpi.h>

#include <cmath>
#include <cstdint>
#include <cstdio>
#include <numbers>
#include <numeric>
#include <vector>

#include "pairsum/error.hpp"
#include "pairsum/operator.hpp"

namespace {

constexpr std::int64_t kPoints = 2000;

std::vector<double> circle(double radius) {
  std::vector<double> points;
  for (std::int64_t i = 0; i < kPoints; ++i) {
    const double angle = 2 * std::numbers::pi * static_cast<double>(i) / kPoints;
    points.push_back(radius * std::cos(angle));
    points.push_back(radius * std::sin(angle));
  }
  return points;
}

void solve(MPI_Comm communicator, double radius) {
  const pairsum::Context context(communicator);  // It must end before MPI_Finalize.
  const std::vector<double> points = circle(radius);
  pairsum::Operator distances(context, pairsum::matrix_view(points.data(), kPoints, 2));

  std::vector<double> alpha(kPoints);
  std::vector<double> y(kPoints);
  alpha[0] = 1;
  double eigenvalue = 0;
  for (int step = 0; step < 30; ++step) {
    distances.apply(pairsum::matrix_view(alpha.data(), kPoints), {y.data()});
    eigenvalue = std::sqrt(std::inner_product(y.begin(), y.end(), y.begin(), 0.0));
    for (std::int64_t i = 0; i < kPoints; ++i) alpha[i] = y[i] / eigenvalue;
  }
  if (context.rank() == 0) {
    std::printf("radius %g on %d ranks: eigenvalue %.9f\n", radius, context.ranks(), eigenvalue);
  }
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);
  try {
    solve(half, 1.0 + rank % 2);
  } catch (const pairsum::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  MPI_Comm_free(&half);
  MPI_Finalize();
}
