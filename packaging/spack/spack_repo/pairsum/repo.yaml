repo:
  namespace: pairsum
  api: v2.0
