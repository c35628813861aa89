pairsum_part(comm
  SOURCES failure.cpp solo.cpp
          launch/binding.cpp launch/environment.cpp launch/host.cpp launch/lifetime.cpp
          liveness/alarms.cpp liveness/mailbox.cpp liveness/monitor.cpp
          mpi/collectives.cpp mpi/communicator.cpp mpi/group.cpp nccl/shared_cards.cpp
  LINKS pairsum_core MPI::MPI_CXX OpenMP::OpenMP_CXX Threads::Threads)

if(PAIRSUM_WITH_CUDA)
  target_sources(pairsum_comm PRIVATE nccl/collectives.cpp nccl/communicator.cpp)
  target_link_libraries(pairsum_comm PRIVATE NCCL::NCCL CUDA::cudart_static)
else()
  target_sources(pairsum_comm PRIVATE nccl/absent.cpp)
endif()
