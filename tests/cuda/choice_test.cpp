#include "cuda/choice.hpp"

#include <gtest/gtest.h>

#include "core/metric.hpp"
#include "pairsum/error.hpp"

namespace pairsum::cuda {
namespace {

Geometry geometry_of(Precision precision, Index dim, const std::string& kernel = "auto",
                     Metric metric = Metric::euclidean) {
  return {.precision = precision,
          .dim = dim,
          .formula = formula_of(metric, 1),
          .strip = kStripUnit,
          .kernel = kernel};
}

TEST(Choice, OnlyHopperGetsHoppersKernels) {
  for (const Precision precision : {Precision::f32, Precision::f64}) {
    EXPECT_EQ(choose(geometry_of(precision, 100), {90}).family, Family::tensor);
    // The last two stand for GPUs that are newer than the code.
    for (const int capability : {75, 80, 89, 100, 120, 130, 990}) {
      const Choice choice = choose(geometry_of(precision, 100), {capability});
      EXPECT_EQ(choice.family, capability >= 80 ? Family::mma : Family::cublas) << capability;
      EXPECT_EQ(choice.tall_from, 0) << capability;
      EXPECT_FALSE(choose(geometry_of(precision, 3), {capability}).wide_on_hopper) << capability;
      EXPECT_EQ(choice.note, "");
      EXPECT_THROW(choose(geometry_of(precision, 100, "tensor"), {capability}), InputError);
    }
  }
}

TEST(Choice, MmaNeedsAmpereAndTakesNothingOfHoppers) {
  const Choice choice = choose(geometry_of(Precision::f32, 100, "mma"), {90});
  EXPECT_EQ(choice.family, Family::mma);
  EXPECT_FALSE(choice.wide_on_hopper);
  EXPECT_EQ(choice.tall_from, 0);
  EXPECT_THROW(choose(geometry_of(Precision::f32, 100, "mma"), {75}), InputError);
}

TEST(Choice, OnlyHopperScreensAndOnlyWhereRowsFitItsRegisters) {
  for (const Index dim : {384, 385}) {
    Geometry geometry = geometry_of(Precision::f64, dim);
    EXPECT_FALSE(choose(geometry, {90}).screens);
    geometry.may_screen = true;
    EXPECT_EQ(choose(geometry, {90}).screens, dim == 384);
    EXPECT_FALSE(choose(geometry, {100}).screens);
  }
}

TEST(Choice, WeakFloat64GetsTheFewestOperationsAndANote) {
  const Card card{.compute_capability = 89, .f64_ratio = 64};
  const Choice choice = choose(geometry_of(Precision::f64, 10), card);
  EXPECT_EQ(choice.family, Family::cublas);
  EXPECT_NE(choice.note.find("64 times slower"), std::string::npos);
  EXPECT_EQ(choose(geometry_of(Precision::f32, 10), card).family, Family::mma);
  EXPECT_EQ(choose(geometry_of(Precision::f32, 10), card).note, "");
}

TEST(Choice, TensorCoresThatFailTheProbeAreNotUsed) {
  for (const int capability : {80, 90}) {
    const Card card{.compute_capability = capability, .tensor_faults = kFlushedSubnormals};
    const Choice choice = choose(geometry_of(Precision::f32, 100), card);
    EXPECT_EQ(choice.family, Family::cublas);
    EXPECT_NE(choice.note.find("subnormal"), std::string::npos);
    EXPECT_EQ(choose(geometry_of(Precision::f32, 3), card).wide_from, 0);
    EXPECT_THROW(choose(geometry_of(Precision::f32, 100, "mma"), card), InputError);
  }
}

TEST(Choice, FewFeaturesNeedWholeStripUnits) {
  Geometry geometry = geometry_of(Precision::f32, 3);
  EXPECT_TRUE(choose(geometry, {90}).few_features);
  geometry.strip = kPanel;
  EXPECT_FALSE(choose(geometry, {90}).few_features);
  EXPECT_FALSE(choose(geometry_of(Precision::f32, 100, "direct"), {90}).few_features);
}

TEST(Choice, WhatTheGramFormCannotServeIsDirect) {
  EXPECT_EQ(choose(geometry_of(Precision::f64, 100, "auto", Metric::manhattan), {90}).family,
            Family::direct);
  EXPECT_EQ(choose(geometry_of(Precision::f64, 100'000), {90}).family, Family::direct);
  EXPECT_THROW(choose(geometry_of(Precision::f64, 100, "portable", Metric::manhattan), {90}),
               InputError);
  EXPECT_THROW(choose(geometry_of(Precision::f64, 100, "gram"), {90}), InputError);
}

}  // namespace
}  // namespace pairsum::cuda
