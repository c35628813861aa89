pairsum_part(comm
  SOURCES alarms.cpp binding.cpp communicator.cpp failure.cpp host.cpp launch.cpp launcher.cpp
          mailbox.cpp monitor.cpp mpi_collectives.cpp mpi_group.cpp solo.cpp
  LINKS pairsum_core MPI::MPI_CXX OpenMP::OpenMP_CXX Threads::Threads)

if(PAIRSUM_WITH_CUDA)
  target_sources(pairsum_comm PRIVATE nccl_collectives.cpp nccl_communicator.cpp)
  target_link_libraries(pairsum_comm PRIVATE NCCL::NCCL CUDA::cudart_static)
else()
  target_sources(pairsum_comm PRIVATE nccl_absent.cpp)
endif()
