pairsum_part(engine
  SOURCES engine.cpp neighbours.cpp operator.cpp pass.cpp rows.cpp
          checkpoint/format.cpp checkpoint/format1.cpp checkpoint/journal.cpp
          far_field/far_field.cpp far_field/interpolation.cpp far_field/pairing.cpp
          far_field/proxy_tree.cpp far_field/held_slots.cpp
          points/directions.cpp points/districts.cpp points/loading.cpp points/ordering.cpp
          points/point_set.cpp points/shared_nodes.cpp
          points/prepared_points.cpp points/sample.cpp points/scaling.cpp points/shape.cpp
          points/store.cpp points/tree.cpp
          reductions/batch_memory.cpp reductions/device_results.cpp reductions/gradient.cpp
          reductions/weighted_sum.cpp reductions/weights.cpp
          runtime/agreement.cpp runtime/buffers.cpp runtime/context.cpp runtime/job.cpp
          runtime/local.cpp runtime/runtime.cpp runtime/staging.cpp runtime/team.cpp runtime/views.cpp
          schedule/block_exchange.cpp schedule/budget.cpp schedule/cell_schedule.cpp
          schedule/grid.cpp schedule/intervals.cpp schedule/launcher.cpp schedule/rounds.cpp
          schedule/skipping.cpp
          search/components.cpp search/planes.cpp search/projections.cpp search/search.cpp
          search/search_rule.cpp search/sweep.cpp
          second_pass/by_differences.cpp second_pass/by_tiles.cpp second_pass/second_pass.cpp
          shares/halo.cpp shares/route.cpp shares/shares.cpp shares/uneven_lists.cpp strategies/low_rank.cpp
  LINKS pairsum_comm pairsum_cpu pairsum_cuda)
target_include_directories(pairsum_engine SYSTEM PRIVATE ${xxhash_INCLUDE_DIR})
target_link_libraries(pairsum_engine PRIVATE ${xxhash_LIBRARY} ZLIB::ZLIB)
target_compile_definitions(pairsum_engine PRIVATE PAIRSUM_RELEASE="${PROJECT_VERSION}")

pairsum_gpu_steps(engine)
