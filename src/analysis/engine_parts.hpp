// The parts of the engine from which statistics build passes of their own.
#pragma once

#include "engine/pass.hpp"
#include "engine/schedule/budget.hpp"
#include "engine/schedule/list_schedule.hpp"
#include "engine/schedule/skipping.hpp"

namespace pairsum::analysis {

using engine::block_share;
using engine::download;
using engine::Entry;
using engine::Job;
using engine::ListSchedule;
using engine::overlap;
using engine::Pace;
using engine::Partial;
using engine::PointSet;
using engine::positions_of;
using engine::PreparedPoints;
using engine::Reduction;
using engine::Rounds;
using engine::run;
using engine::Runtime;
using engine::StatePart;
using engine::strips_of;
using engine::UnitList;
using engine::upload;
using engine::zeroed;

}  // namespace pairsum::analysis
