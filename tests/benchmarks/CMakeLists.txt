pairsum_pytest(benchmarks test_benchmarks.py ARGS -k "not from_python")
pairsum_pytest(benchmarks.cuda test_on_gpu.py LABELS gpu)
if(PAIRSUM_PYTHON)
  pairsum_pytest(benchmarks.python test_benchmarks.py ARGS -k from_python
                 ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python)
endif()
