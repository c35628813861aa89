pairsum_pytest(peers test_peers.py)
