# One CTest entry for each kind of place, so that each shows as skipped where it cannot be made.
foreach(suite failures ownership resume hosts slurm)
  pairsum_pytest(cluster.${suite} test_${suite}.py LABELS cluster)
endforeach()
pairsum_pytest(cluster.failures.cuda test_failures.py LABELS gpu
               ENVIRONMENT PAIRSUM_TEST_BACKEND=cuda)
