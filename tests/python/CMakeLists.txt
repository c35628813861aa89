set(path PYTHONPATH=${PROJECT_BINARY_DIR}/python)
pairsum_pytest(python . ENVIRONMENT ${path})
pairsum_pytest(python.cuda . LABELS gpu ENVIRONMENT ${path} PAIRSUM_TEST_BACKEND=cuda)
